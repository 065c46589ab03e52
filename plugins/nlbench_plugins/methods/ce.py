from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor

import nlbench


class CrossEntropy(nlbench.TrainingMethod):
    """Plain cross-entropy on the noisy labels: the baseline, which every run includes."""

    name, version = "ce", 1
    aliases = ("cross-entropy", "softmax")
    view: Annotated[Literal["weak", "strong"], nlbench.OmittedAt("weak")] = Field(
        "weak", description="strong adds RandAugment, which the semi-supervised methods use"
    )

    def step(self, batch: nlbench.Batch) -> Tensor:
        if self.view == "strong":
            batch = self.run.batch(batch.indices, view="strong")
        return super().step(batch)
