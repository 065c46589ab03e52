import numpy as np

import nlbench


class NoNoise(nlbench.TransitionNoise):
    """Leaves the labels unchanged."""

    name, version = "none", 1
    aliases = ("clean",)

    def transition(self, data: nlbench.CleanData) -> np.ndarray:
        return np.eye(len(data.classes))
