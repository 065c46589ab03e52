import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

import nlbench
from nlbench import Batch, Output
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe

MIN_PROBABILITY = 1e-4

# The authors use the same β and λ in ELR and ELR+.
CIFAR10_PARAMETERS = {"beta": 0.7, "strength": 3, "balance": False}
ASYMMETRIC_PARAMETERS = CIFAR10_PARAMETERS | {"beta": 0.9, "strength": 1}
CIFAR100_PARAMETERS = CIFAR10_PARAMETERS | {"beta": 0.9, "strength": 7}


class EarlyLearningRegularization(nlbench.TrainingMethod):
    """Regularises predictions towards their running mean, which forms before memorisation
    (Liu et al., 2020)."""

    name, version = "elr", 2
    tunable = {"beta": nlbench.Range(0.5, 0.95), "strength": nlbench.Range(1, 10, log=True)}
    presets = {
        "cifar10": CIFAR10_PARAMETERS
        | build_cifar_recipe("cosine", 150, restarts=14, min_lr=1e-3, weight_decay=1e-3),
        "cifar10-asymmetric": ASYMMETRIC_PARAMETERS
        | build_cifar_recipe("step", 120, milestones="40/80", gamma=0.01, weight_decay=1e-3),
        "cifar100": CIFAR100_PARAMETERS
        | build_cifar_recipe("step", 150, milestones="80/120", gamma=0.01, weight_decay=1e-3),
    }
    noise_specific_presets = ("cifar10-asymmetric",)
    beta: float = Field(0.7, ge=0, lt=1, description="momentum of each sample's running mean")
    strength: float | None = Field(
        None, ge=0, description="λ, the weight of log(1 − t·p); by default 3·max(1, log₁₀ C)"
    )
    balance: Annotated[bool, nlbench.OmittedAt(False)] = Field(
        True, description="whether the regulariser divides p by its mean in the previous epoch"
    )

    def start(self) -> None:
        run = self.run
        self.targets = torch.zeros(len(run.labels), run.data.classes, device=run.device)
        self.logit_offsets = torch.zeros(run.data.classes, device=run.device)
        self.probability_sums = torch.zeros_like(self.logit_offsets)

    def loss(self, output: Output, batch: Batch) -> Tensor:
        targets = self.update_targets(self.targets, batch.indices, output.logits.detach())
        return super().loss(output, batch) + self.compute_regulariser(output.logits, targets)

    def compute_probabilities(self, logits: Tensor) -> Tensor:
        return (logits + self.logit_offsets).softmax(1).clamp(MIN_PROBABILITY, 1 - MIN_PROBABILITY)

    def update_targets(self, targets: Tensor, indices: Tensor, logits: Tensor) -> Tensor:
        """Apply t ← βt + (1 − β)p in place to the rows `indices` of `targets`, and return them."""
        self.probability_sums += logits.softmax(1).sum(0)
        p = self.compute_probabilities(logits)
        updated = (p / p.sum(1, keepdim=True)).lerp(targets[indices], self.beta)
        targets[indices] = updated
        return updated

    def compute_regulariser(self, logits: Tensor, targets: Tensor) -> Tensor:
        default_strength = 3 * max(1, math.log10(logits.shape[1]))
        strength = default_strength if self.strength is None else self.strength
        return strength * (1 - (targets * self.compute_probabilities(logits)).sum(1)).log().mean()

    def after_epoch(self) -> None:
        # The regulariser reinforces the likeliest class, which early on is never a rare one. Label
        # frequencies cannot replace the mean of p: an untrained network would get the rarest class.
        if self.balance:
            mean_p = self.probability_sums / self.probability_sums.sum()
            self.logit_offsets = -mean_p.clamp_min(MIN_PROBABILITY).log()
        self.probability_sums.zero_()
