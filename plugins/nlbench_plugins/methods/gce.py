import torch
from pydantic import Field
from torch import Tensor

import nlbench
from nlbench_plugins.methods._robust_loss import (
    BALANCE_DESCRIPTION,
    RobustLoss,
    compute_class_factor,
    compute_cross_entropy,
)

# From a third party's implementation, which states that its settings are the paper's.
CIFAR_SETTINGS = {
    "q": 0.7,
    "scale": 1,
    "balance": 0,
    "recipe.optimiser": "sgd",
    "recipe.lr": 0.01,
    "recipe.momentum": 0.9,
    "recipe.weight_decay": 1e-4,
    "recipe.schedule": "step",
    "recipe.batch": 128,
    "recipe.augment": "crop-flip",
}


class GeneralizedCrossEntropy(RobustLoss):
    """Interpolates between cross-entropy and absolute error (Zhang and Sabuncu, 2018)."""

    name, version = "gce", 2
    tunable = {"q": nlbench.Range(0.3, 1)}
    presets = {
        "cifar10": CIFAR_SETTINGS | {"recipe.epochs": 120, "recipe.milestones": "40/80"},
        "cifar100": CIFAR_SETTINGS | {"recipe.epochs": 150, "recipe.milestones": "80/120"},
    }
    q: float = Field(0.7, gt=0, le=1, description="0 is cross-entropy, 1 is absolute error")
    scale: float | None = Field(
        None, gt=0, description="weight of the loss; by default K^(1.5q), with K = C/10 in [1, 10]"
    )
    balance: float = Field(0.5, ge=0, le=1, description=BALANCE_DESCRIPTION)
    clip: float | None = Field(None, gt=0, description="maximum gradient norm")

    def compute_losses(self, log_p: Tensor, labels: Tensor) -> Tensor:
        factor = compute_class_factor(log_p.shape[1])
        scale = factor ** (1.5 * self.q) if self.scale is None else self.scale
        # (1 − pᵠ)/q, computed from log p, which needs no clamp.
        return -scale * torch.expm1(-self.q * compute_cross_entropy(log_p, labels)) / self.q
