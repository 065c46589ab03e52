from pydantic import Field
from torch import Tensor

import nlbench
from nlbench_plugins.methods._robust_loss import (
    BALANCE_DESCRIPTION,
    CIFAR10_SETTINGS,
    CIFAR100_SETTINGS,
    RobustLoss,
    compute_class_factor,
    compute_normalised_cross_entropy,
    compute_reverse_cross_entropy,
)


class ActivePassive(RobustLoss):
    """Normalised plus reverse cross-entropy, both robust to uniform noise (Ma et al., 2020)."""

    name, version = "nce-rce", 2
    aliases = ("nce+rce", "apl")
    tunable = {
        "alpha": nlbench.Range(0.1, 1000, log=True),
        "beta": nlbench.Range(0.05, 10, log=True),
    }
    presets = {
        "cifar10": {"alpha": 1, "beta": 1} | CIFAR10_SETTINGS,
        "cifar100": {"alpha": 10, "beta": 0.1} | CIFAR100_SETTINGS,
    }
    alpha: float | None = Field(
        None,
        ge=0,
        description="weight of normalised cross-entropy; by default K³, with K = C/10 in [1, 10]",
    )
    beta: float = Field(0.2, ge=0, description="weight of reverse cross-entropy")
    balance: float = Field(0.75, ge=0, le=1, description=BALANCE_DESCRIPTION)
    clip: float | None = Field(5, gt=0, description="maximum gradient norm")

    def compute_losses(self, log_p: Tensor, labels: Tensor) -> Tensor:
        alpha = compute_class_factor(log_p.shape[1]) ** 3 if self.alpha is None else self.alpha
        reverse_losses = compute_reverse_cross_entropy(log_p, labels)
        return alpha * compute_normalised_cross_entropy(log_p, labels) + self.beta * reverse_losses
