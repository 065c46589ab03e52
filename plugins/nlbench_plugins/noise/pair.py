import numpy as np
from pydantic import Field

import nlbench


class Pair(nlbench.TransitionNoise):
    """Replaces a label with the next class, and the last with the first (Han et al., 2018)."""

    name, version = "pair", 1
    aliases = ("flip", "pair-flip", "pairflip")
    rate: float = Field(ge=0, le=1, description="fraction of labels made wrong, from 0 to 1")

    def transition(self, data: nlbench.CleanData) -> np.ndarray:
        identity = np.eye(len(data.classes))
        return (1 - self.rate) * identity + self.rate * np.roll(identity, 1, axis=1)
