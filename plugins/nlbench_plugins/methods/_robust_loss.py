"""The base classes, terms and published recipes of the robust losses."""

import math
from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import nll_loss
from torch.nn.utils import clip_grad_norm_

import nlbench
from nlbench import Batch, Output
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe

LOG_ZERO = math.log(1e-4)  # As in the code of Wang et al. (2019) and Ma et al. (2020).
BALANCE_DESCRIPTION = "each label has the weight frequency^−balance; 0 is unweighted"

# The protocol of Ma et al. (2020), which later papers on losses follow. Their CIFAR-100
# augmentation also rotates by up to 20°.
CIFAR10_SETTINGS: dict[str, Any] = {
    "balance": 0,
    "clip": 5,
    **build_cifar_recipe("cosine", 120, lr=0.01, weight_decay=1e-4),
}
CIFAR100_SETTINGS = CIFAR10_SETTINGS | {
    "recipe.lr": 0.1,
    "recipe.weight_decay": 1e-5,
    "recipe.epochs": 200,
}
NO_WEIGHT_DECAY = {"recipe.weight_decay": 0}


class RobustLoss(nlbench.TrainingMethod, ABC):
    """Minimises the mean of `compute_losses`, weighted by label.

    The gradient of a bounded loss vanishes as p[label] approaches 0. Without the weights, a network
    that first learns the class priors therefore never learns a rare class.
    """

    # Each subclass makes these its last parameters, since a bare value sets the first.
    balance: float
    clip: float | None

    def start(self) -> None:
        self.class_weights = compute_class_weights(
            self.run.labels, self.run.data.classes, self.balance
        )

    @abstractmethod
    def compute_losses(self, log_p: Tensor, labels: Tensor) -> Tensor:
        """Return each sample's loss, given the log-probabilities (N, C)."""

    def loss(self, output: Output, batch: Batch) -> Tensor:
        losses = self.compute_losses(output.logits.log_softmax(1), batch.labels)
        return (self.class_weights[batch.labels] * losses).mean()

    def after_backward(self) -> None:
        if self.clip is not None:
            clip_grad_norm_(self.run.network.parameters(), self.clip)


class L1RegularisedLoss(RobustLoss):
    """Adds δ‖θ‖₁, where θ includes the biases and the parameters of batch normalisation."""

    delta: float

    def loss(self, output: Output, batch: Batch) -> Tensor:
        norms = [parameter.abs().sum() for parameter in self.run.network.parameters()]
        return super().loss(output, batch) + self.delta * torch.stack(norms).sum()


def compute_class_weights(labels: Tensor, class_count: int, exponent: float) -> Tensor:
    """Return each class's frequency^−`exponent`, scaled to a mean of 1 over `labels`."""
    weights = labels.bincount(minlength=class_count).clamp_min(1).float() ** -exponent
    return weights / weights[labels].mean()


def compute_class_factor(class_count: int) -> float:
    """Return K = C/10, clipped to [1, 10].

    A bounded loss's initial gradient falls with C, so default weights are powers of K.
    """
    return min(max(1, class_count / 10), 10)


def compute_cross_entropy(log_p: Tensor, labels: Tensor) -> Tensor:
    return nll_loss(log_p, labels, reduction="none")


def compute_normalised_cross_entropy(log_p: Tensor, labels: Tensor) -> Tensor:
    """Return NCE = log p[label] / Σₖ log pₖ."""
    return compute_cross_entropy(log_p, labels) / -log_p.sum(1)


def compute_reverse_cross_entropy(log_p: Tensor, labels: Tensor) -> Tensor:
    """Return RCE = −A(1 − p[label]), where A is `LOG_ZERO`."""
    return LOG_ZERO * (-compute_cross_entropy(log_p, labels)).expm1()
