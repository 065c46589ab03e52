from typing import Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

import nlbench
from nlbench import Batch, Output
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe
from nlbench_plugins.methods._class_floor import (
    CLASS_FLOOR_FIELD,
    estimate_correct_counts,
    select_class_floor,
)

# The predefined curriculum's sample dropout, and its last stage, by fraction of the run.
EARLY_DROPOUT, LATE_DROPOUT, EARLY_DROPOUT_END = 0.5, 0.05, 0.17
LINEAR_STAGE_START = 0.9

# 39,000 steps, with drops at 19,531, 25,000 and 30,000, in epochs of 50,000 images.
PUBLISHED_SETTINGS = {"class_floor": False, "scaled_decay": True} | build_cifar_recipe(
    "step", 100, lr=0.1, weight_decay=2e-4, milestones="50/64/77"
)
PREDEFINED_SETTINGS = PUBLISHED_SETTINGS | {"curriculum": "predefined", "warmup": 0.19}


class MentorNet(nlbench.TrainingMethod):
    """Learns from the losses below a moving threshold: MentorNet's self-paced or predefined
    curriculum, with no learned mentor (Jiang et al., 2018)."""

    name, version = "mentornet", 2
    tunable = {"quantile": nlbench.Range(0.4, 0.95), "warmup": nlbench.Range(0.03, 0.3, log=True)}
    # The authors use the same values on CIFAR-10 and CIFAR-100.
    presets = {
        "cifar": PREDEFINED_SETTINGS | {"quantile": 0.75},
        "cifar-uniform-80": PREDEFINED_SETTINGS | {"quantile": 0.5},
        "cifar-self-paced": PUBLISHED_SETTINGS | {"quantile": 0.7, "warmup": 0},
    }
    noise_specific_presets = ("cifar-uniform-80",)
    quantile: float = Field(
        0.7, gt=0, le=1, description="the quantile of a batch's losses that the threshold γ tracks"
    )
    warmup: float = Field(0.18, ge=0, le=1, description="fraction of the run with no threshold")
    curriculum: Literal["self-paced", "predefined"] = Field(
        "self-paced", description="predefined adds sample dropout and a last stage of soft weights"
    )
    scaled_decay: bool = Field(
        False, description="multiply the weight decay by the batch's mean sample weight"
    )
    class_floor: bool = CLASS_FLOOR_FIELD

    def start(self) -> None:
        run = self.run
        if self.scaled_decay and run.recipe.optimiser == "adamw":
            raise nlbench.Unsupported("scaled_decay=true scales an L2 penalty, and adamw has none")
        self.gamma = torch.zeros((), device=run.device)
        self.is_in_floor = torch.zeros_like(run.labels, dtype=torch.bool)
        self.correct_counts: Tensor | None = None

    def before_epoch(self) -> None:
        run = self.run
        if self.class_floor and run.epoch > 0 and (run.epoch + 1) / run.epochs > self.warmup:
            logits = run.outputs().logits
            # Estimated once, since each memorised label would raise the next estimate.
            if self.correct_counts is None:
                self.correct_counts = estimate_correct_counts(logits, run.labels)
            self.is_in_floor = select_class_floor(logits, run.labels, self.correct_counts)

    def loss(self, output: Output, batch: Batch) -> Tensor:
        run = self.run
        losses = cross_entropy(output.logits, batch.labels, reduction="none")
        self.gamma = (self.gamma + losses.detach().quantile(self.quantile)) / 2
        weights = self.compute_weights(losses.detach(), batch.indices)
        run.log_weights(batch.indices, weights)
        if self.curriculum == "predefined":
            dropout = EARLY_DROPOUT if run.progress < EARLY_DROPOUT_END else LATE_DROPOUT
            ranks = torch.randperm(len(weights), device=run.device)
            weights = weights * (ranks < int((1 - dropout) * len(weights)))
        self.mean_weight = weights.mean()
        return (losses * weights).mean()

    def compute_weights(self, losses: Tensor, indices: Tensor) -> Tensor:
        if self.run.progress < self.warmup:
            return torch.ones_like(losses)
        if self.curriculum == "predefined" and self.run.progress >= LINEAR_STAGE_START:
            weights = (1 - (losses - self.gamma)).clamp(0, 1)
        else:
            weights = (losses <= self.gamma).float()
        return weights.masked_fill(self.is_in_floor[indices], 1)

    def after_backward(self) -> None:
        if self.scaled_decay:
            # The optimiser adds weight_decay·θ, so the sum is mean_weight·weight_decay·θ.
            correction = (self.mean_weight - 1) * self.run.recipe.weight_decay
            for parameter in self.run.network.parameters():
                if parameter.grad is not None:
                    parameter.grad.addcmul_(parameter.detach(), correction)
