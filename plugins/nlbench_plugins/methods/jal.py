from pydantic import Field
from torch import Tensor

import nlbench
from nlbench_plugins.methods._robust_loss import (
    BALANCE_DESCRIPTION,
    CIFAR10_SETTINGS,
    CIFAR100_SETTINGS,
    NO_WEIGHT_DECAY,
    L1RegularisedLoss,
    compute_class_factor,
    compute_normalised_cross_entropy,
)


class JointAsymmetric(L1RegularisedLoss):
    """Normalised cross-entropy plus the squared error from a scaled one-hot label
    (Wang et al., 2025)."""

    name, version = "jal", 1
    aliases = ("jal-ce",)
    tunable = {
        "alpha": nlbench.Range(0.1, 1000, log=True),
        "a": nlbench.Range(2, 40, log=True),
        "delta": nlbench.Range(5e-7, 5e-4, log=True),
    }
    presets = {
        "cifar10": {"alpha": 1, "beta": 1, "a": 30, "delta": 5e-5}
        | CIFAR10_SETTINGS
        | NO_WEIGHT_DECAY,
        "cifar100": {"alpha": 5, "beta": 1, "a": 20, "delta": 5e-6}
        | CIFAR100_SETTINGS
        | NO_WEIGHT_DECAY,
    }
    alpha: float | None = Field(
        None,
        ge=0,
        description="weight of normalised cross-entropy; by default K^2.5, K = C/10 in [1, 10]",
    )
    beta: float | None = Field(
        None, ge=0, description="weight of the mean squared error; by default C/30"
    )
    a: float = Field(30, ge=1, description="the label's target value; 1 is plain squared error")
    balance: float = Field(0.75, ge=0, le=1, description=BALANCE_DESCRIPTION)
    delta: float = Field(1e-6, ge=0, description="δ, the weight of the parameters' L1 norm")
    clip: float | None = Field(5, gt=0, description="maximum gradient norm")

    def compute_losses(self, log_p: Tensor, labels: Tensor) -> Tensor:
        p, class_count = log_p.exp(), log_p.shape[1]
        alpha = compute_class_factor(class_count) ** 2.5 if self.alpha is None else self.alpha
        beta = class_count / 30 if self.beta is None else self.beta
        # ‖p − a·e‖² minus its minimum (a − 1)², which would dominate the learning curve.
        errors = p.square().sum(1) - 1 + 2 * self.a * (1 - p.gather(1, labels[:, None])[:, 0])
        return alpha * compute_normalised_cross_entropy(log_p, labels) + beta * errors / class_count
