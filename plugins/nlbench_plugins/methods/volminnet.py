import math
from functools import partial
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor

import nlbench
from nlbench import Batch, Output
from nlbench_plugins.methods._correction import compute_forward_loss

OPTIMISERS: dict[str, Any] = {
    "adam": torch.optim.Adam,
    "sgd": partial(torch.optim.SGD, momentum=0.9),
}
COMMON_SETTINGS = {
    "volume": 1e-4,
    "lr": 0.01,
    "recipe.optimiser": "sgd",
    "recipe.lr": 0.01,
    "recipe.momentum": 0.9,
    "recipe.weight_decay": 1e-4,
    "recipe.batch": 128,
}
MNIST_SETTINGS = COMMON_SETTINGS | {
    "recipe.schedule": "constant",
    "recipe.epochs": 60,
    "recipe.augment": "none",
}
CIFAR_SETTINGS = COMMON_SETTINGS | {
    "recipe.schedule": "step",
    "recipe.milestones": "30/60",
    "recipe.epochs": 80,
    "recipe.augment": "crop-flip",
}


class VolumeMinimisation(nlbench.TrainingMethod):
    """Learns the transition matrix with the network, and penalises the volume of the simplex that
    its rows span (Li et al., 2021)."""

    name, version = "volminnet", 1
    tunable = {
        "lr": nlbench.Range(1e-3, 0.1, log=True),
        "volume": nlbench.Range(1e-5, 0.1, log=True),
    }
    presets = {
        "mnist": {"initial": -2, "optimiser": "adam"} | MNIST_SETTINGS,
        "cifar10": {"initial": -2, "optimiser": "sgd"} | CIFAR_SETTINGS,
        "cifar100": {"initial": -4.5, "optimiser": "adam"} | CIFAR_SETTINGS,
    }
    volume: float = Field(1e-4, ge=0, description="λ, the weight of log|det T|")
    initial: float | None = Field(
        None,
        le=0,
        description="initial w, where T's off-diagonal ∝ sigmoid(w); by default min(−2, −log C)",
    )
    optimiser: Literal["adam", "sgd"] = Field("adam", description="the optimiser of w")
    lr: float = Field(0.01, ge=0, description="w's peak learning rate, on the recipe's schedule")

    def start(self) -> None:
        run, class_count = self.run, self.run.data.classes
        initial = min(-2, -math.log(class_count)) if self.initial is None else self.initial
        self.w = torch.full((class_count, class_count), float(initial), device=run.device)
        run.optimisers.append(OPTIMISERS[self.optimiser]([self.w.requires_grad_()], self.lr))

    def compute_transition(self) -> Tensor:
        is_diagonal = torch.eye(len(self.w), dtype=torch.bool, device=self.w.device)
        unnormalised = self.w.sigmoid().masked_fill(is_diagonal, 1)
        return unnormalised / unnormalised.sum(1, keepdim=True)

    def loss(self, output: Output, batch: Batch) -> Tensor:
        transition = self.compute_transition()
        log_volume = transition.slogdet().logabsdet
        forward_loss = compute_forward_loss(output.logits, batch.labels, transition)
        return forward_loss + self.volume * log_volume

    def after_backward(self) -> None:
        run = self.run
        schedule_factor = run.recipe.compute_learning_rate(run.progress) / run.recipe.lr
        run.optimisers[1].param_groups[0]["lr"] = self.lr * schedule_factor

    def notes(self) -> dict[str, Any]:
        return {"transition": self.compute_transition().detach().cpu().double().numpy().round(4)}
