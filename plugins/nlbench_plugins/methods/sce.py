from pydantic import Field
from torch import Tensor

import nlbench
from nlbench_plugins.methods._robust_loss import (
    BALANCE_DESCRIPTION,
    CIFAR10_SETTINGS,
    CIFAR100_SETTINGS,
    RobustLoss,
    compute_class_factor,
    compute_cross_entropy,
    compute_reverse_cross_entropy,
)


class SymmetricCrossEntropy(RobustLoss):
    """Adds reverse cross-entropy, which noise cannot bias, to cross-entropy (Wang et al., 2019)."""

    name, version = "sce", 2
    tunable = {"alpha": nlbench.Range(0.003, 6, log=True), "beta": nlbench.Range(0.1, 2, log=True)}
    # α and β are the authors'. Recipes cannot express their Keras schedule and per-layer penalties,
    # so the training is that of Ma et al. (2020), who use the same α and β.
    presets = {
        "cifar10": {"alpha": 0.1, "beta": 1} | CIFAR10_SETTINGS,
        "cifar100": {"alpha": 6, "beta": 0.1} | CIFAR100_SETTINGS,
    }
    alpha: float | None = Field(
        None,
        ge=0,
        description="weight of cross-entropy; by default 0.01·K², with K = C/10 in [1, 10]",
    )
    beta: float = Field(0.3, ge=0, description="weight of reverse cross-entropy")
    balance: float = Field(0.5, ge=0, le=1, description=BALANCE_DESCRIPTION)
    clip: float | None = Field(None, gt=0, description="maximum gradient norm")

    def compute_losses(self, log_p: Tensor, labels: Tensor) -> Tensor:
        factor = compute_class_factor(log_p.shape[1])
        alpha = 0.01 * factor**2 if self.alpha is None else self.alpha
        reverse_losses = compute_reverse_cross_entropy(log_p, labels)
        return alpha * compute_cross_entropy(log_p, labels) + self.beta * reverse_losses
