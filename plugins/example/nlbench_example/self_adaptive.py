from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

import nlbench


class SelfAdaptive(nlbench.TrainingMethod):
    """Each target drifts from its label to the network's predictions (Huang et al., 2020)."""

    name = "self-adaptive"
    tunable = {"momentum": nlbench.Range(0.5, 0.95), "warmup": nlbench.Range(0.05, 0.4)}
    momentum: float = Field(0.7, ge=0, le=1, description="share of a target kept at each visit")
    warmup: float = Field(0.1, ge=0, le=1, description="share of the run before targets drift")

    def start(self) -> None:
        self.targets = one_hot(self.run.labels, self.run.data.classes).float()

    def loss(self, output: nlbench.Output, batch: nlbench.Batch) -> Tensor:
        targets = self.targets[batch.indices]
        if self.run.progress >= self.warmup:
            predicted = output.logits.detach().softmax(1)
            targets = self.targets[batch.indices] = predicted.lerp(targets, self.momentum)
        weights = targets.amax(1)
        losses = cross_entropy(output.logits, targets, reduction="none")
        return (weights * losses).sum() / weights.sum()
