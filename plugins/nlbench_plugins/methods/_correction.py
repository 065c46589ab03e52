"""The base class and helpers of the methods that correct the loss with a transition matrix."""

from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import nll_loss

import nlbench
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe

# Patrini et al.'s. A Keras L2 coefficient of λ is a weight decay of 2λ.
PUBLISHED_PRESETS = {
    "cifar10": {"percentile": 97}
    | build_cifar_recipe("step", 120, lr=0.1, weight_decay=2e-4, milestones="41/81"),
    "cifar100": {"percentile": 100}
    | build_cifar_recipe("step", 150, lr=0.1, weight_decay=2e-3, milestones="81/121"),
}


def compute_forward_loss(
    logits: Tensor, labels: Tensor, transition: Tensor, reduction: str = "mean"
) -> Tensor:
    """Return −log (pT)[label], where p = softmax(`logits`) and T is `transition`."""
    noisy_posterior = (logits.softmax(1) @ transition).clamp_min(1e-30)
    return nll_loss(noisy_posterior.log(), labels, reduction=reduction)


def estimate_anchor_transition(
    probabilities: np.ndarray, percentile: float | None = None
) -> np.ndarray:
    """Estimate T: row i is the posterior of an anchor, a sample almost certainly of class i.

    The anchor is the sample at `percentile` of p(i). The authors' 97th misses any class rarer than
    3%, so by default the percentile rises for a class under 10%.
    """
    class_fractions = probabilities.mean(0)
    quantiles = (
        1 - 0.3 * np.minimum(class_fractions, 0.1) if percentile is None else percentile / 100
    )
    ranks = np.asarray(quantiles * (len(probabilities) - 1)).astype(int)
    order = np.argsort(probabilities, axis=0, kind="stable")
    anchors = order[ranks, np.arange(len(class_fractions))]
    rows = probabilities[anchors].astype(np.float64)
    return rows / rows.sum(1, keepdims=True)


class LossCorrection(nlbench.TrainingMethod):
    privileges = ("transition-matrix",)
    matrix: Literal["given", "estimated", "anchors"] = Field(
        "given", description="the true T, nlbench's estimate, or the authors' from anchor points"
    )
    percentile: Annotated[float | None, nlbench.OmittedAt(None)] = Field(
        None,
        gt=0,
        le=100,
        description="of p(i), at which matrix=anchors takes class i's anchor; by default 97, and "
        "higher for a class under 10%",
    )

    transition: np.ndarray

    def used_privileges(self) -> tuple[str, ...]:
        return () if self.needs_baseline() else self.privileges

    def needs_baseline(self) -> bool:
        return self.matrix == "anchors"

    def fit(self, trainer: nlbench.Trainer) -> nlbench.Trained:
        if self.needs_baseline():
            # At its last epoch the baseline has memorised the labels, and would give T = I.
            probabilities = trainer.baseline.early_stopped.probabilities(trainer.data.train.inputs)
            self.transition = estimate_anchor_transition(probabilities, self.percentile)
        else:
            self.transition = trainer.data.transition
        return trainer.train(self)

    def convert_to_tensor(self, matrix: np.ndarray) -> Tensor:
        return torch.tensor(matrix, dtype=torch.float32, device=self.run.device)

    def notes(self) -> dict[str, Any]:
        return {} if self.matrix == "given" else {"transition": self.transition.round(4)}
