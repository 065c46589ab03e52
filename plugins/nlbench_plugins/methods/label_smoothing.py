from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

import nlbench
from nlbench import Batch, Output


class LabelSmoothing(nlbench.TrainingMethod):
    """Spreads a fraction of each label evenly over all classes (Szegedy et al., 2016)."""

    name, version = "label-smoothing", 1
    tunable = {"epsilon": nlbench.Range(0.05, 0.8)}
    epsilon: float = Field(0.1, ge=0, lt=1, description="the target is (1 − ε)·label + ε/C")

    def loss(self, output: Output, batch: Batch) -> Tensor:
        return cross_entropy(output.logits, batch.labels, label_smoothing=self.epsilon)
