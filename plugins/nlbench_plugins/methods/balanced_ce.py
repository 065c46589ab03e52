from typing import Literal

from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

import nlbench
from nlbench import Batch, Output
from nlbench_plugins.methods._robust_loss import BALANCE_DESCRIPTION, compute_class_weights


class BalancedCrossEntropy(nlbench.TrainingMethod):
    """Cross-entropy weighted by inverse label frequency, or with logit adjustment
    (Menon et al., 2021): the baseline for imbalanced classes."""

    name, version = "balanced-ce", 1
    tunable = {"balance": nlbench.Range(0.25, 1), "mode": ("weights", "logits")}
    mode: Literal["weights", "logits"] = Field(
        "weights",
        description="weight each loss, or add balance·log(frequency) to the logits in training",
    )
    balance: float = Field(1, ge=0, le=2, description=BALANCE_DESCRIPTION)

    def start(self) -> None:
        labels, class_count = self.run.labels, self.run.data.classes
        weights = compute_class_weights(labels, class_count, self.balance)
        # A large offset would leave an absent class's logit untrained, and it could be predicted.
        self.class_weights = weights.masked_fill(labels.bincount(minlength=class_count) == 0, 1)

    def loss(self, output: Output, batch: Batch) -> Tensor:
        if self.mode == "logits":
            return cross_entropy(output.logits - self.class_weights.log(), batch.labels)
        losses = cross_entropy(output.logits, batch.labels, reduction="none")
        return (self.class_weights[batch.labels] * losses).mean()
