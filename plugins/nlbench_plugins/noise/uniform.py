import numpy as np
from pydantic import Field

import nlbench


class Uniform(nlbench.TransitionNoise):
    """Replaces a label with any other class, all equally likely."""

    name, version = "uniform", 1
    aliases = ("symmetric",)
    rate: float = Field(ge=0, le=1, description="fraction of labels made wrong, from 0 to 1")
    inclusive: bool = Field(
        False, description="redraw from all classes, so only rate·(C−1)/C become wrong"
    )

    def transition(self, data: nlbench.CleanData) -> np.ndarray:
        identity = np.eye(class_count := len(data.classes))
        redrawn = 1 / class_count if self.inclusive else (1 - identity) / (class_count - 1)
        return (1 - self.rate) * identity + self.rate * redrawn
