import math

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

MIN_LOG_PROBABILITY = math.log(1e-7)
MNIST_SETTINGS = CIFAR10_SETTINGS | {"recipe.epochs": 50, "recipe.augment": "none"}


class ActiveNegative(L1RegularisedLoss):
    """Normalised cross-entropy plus its negative form, which lowers the probabilities of the other
    classes (Ye et al., 2023)."""

    name, version = "anl", 1
    aliases = ("anl-ce",)
    tunable = {
        "alpha": nlbench.Range(0.5, 1000, log=True),
        "beta": nlbench.Range(0.5, 1000, log=True),
        "delta": nlbench.Range(5e-7, 5e-4, log=True),
    }
    presets = {
        "mnist": {"alpha": 1, "beta": 1, "delta": 1e-6} | MNIST_SETTINGS | NO_WEIGHT_DECAY,
        "cifar10": {"alpha": 5, "beta": 5, "delta": 5e-5} | CIFAR10_SETTINGS | NO_WEIGHT_DECAY,
        "cifar100": {"alpha": 10, "beta": 1, "delta": 5e-7} | CIFAR100_SETTINGS | NO_WEIGHT_DECAY,
    }
    alpha: float | None = Field(
        None,
        ge=0,
        description="weight of normalised cross-entropy; by default 10·K², K = C/10 in [1, 10]",
    )
    beta: float | None = Field(
        None, ge=0, description="weight of normalised negative cross-entropy; by default 10·K²"
    )
    delta: float = Field(1e-6, ge=0, description="δ, the weight of the parameters' L1 norm")
    balance: float = Field(0.5, ge=0, le=1, description=BALANCE_DESCRIPTION)
    clip: float | None = Field(5, gt=0, description="maximum gradient norm")

    def compute_losses(self, log_p: Tensor, labels: Tensor) -> Tensor:
        default = 10 * compute_class_factor(log_p.shape[1]) ** 2
        alpha, beta = (default if each is None else each for each in (self.alpha, self.beta))
        u = (log_p - MIN_LOG_PROBABILITY).clamp_min(0)
        negative_losses = 1 - u.gather(1, labels[:, None])[:, 0] / u.sum(1)
        return alpha * compute_normalised_cross_entropy(log_p, labels) + beta * negative_losses
