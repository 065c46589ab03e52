import copy
import math
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

import nlbench
from nlbench import Batch, Output
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe
from nlbench_plugins.methods.boots import compute_bootstrap_loss

BATCH_COUNT, BATCH_SIZE = 10, 128


class DimensionalityDriven(nlbench.TrainingMethod):
    """Rolls back one epoch and starts bootstrapping once the features' intrinsic dimension rises
    (Ma et al., 2018)."""

    name, version = "d2l", 1
    tunable = {"warmup": nlbench.Range(0, 0.3), "window": nlbench.Range(2, 10)}
    # A Keras L2 coefficient of λ is a weight decay of 2λ. On CIFAR-10 only one layer has any.
    presets = {
        "cifar10": {"warmup": 40 / 120, "lr_decay": 1e-4}
        | build_cifar_recipe("step", 120, lr=0.1, weight_decay=0, milestones="41/81"),
        "cifar100": {"warmup": 60 / 150, "lr_decay": 5e-3}
        | build_cifar_recipe("step", 150, lr=0.1, weight_decay=4e-3, milestones="81/121"),
    }
    neighbours: int = Field(20, ge=2, description="k, for the local intrinsic dimension")
    warmup: float = Field(
        0.1, ge=0, le=1, description="fraction of the epochs in which a rise is ignored"
    )
    window: int = Field(
        5,
        ge=2,
        description="preceding epochs that a rise is compared with; at most a quarter of the run",
    )
    lr_decay: Annotated[float, nlbench.OmittedAt(0)] = Field(
        0,
        ge=0,
        description="divides the recipe's learning rate by 1 + lr_decay·step, as Keras does",
    )

    def start(self) -> None:
        if not list(self.run.network.stages.parameters()):
            raise nlbench.Unsupported(
                "d2l monitors learned features, and this backbone learns none"
            )
        self.dimensions: list[float] = []
        self.turning_epoch: int | None = None
        self.beta = 1.0
        # Fixed across epochs, since sampling variance could be mistaken for a rise.
        order = torch.randperm(len(self.run.labels), device=self.run.device)
        self.sample_indices = order[: BATCH_COUNT * BATCH_SIZE]

    def before_epoch(self) -> None:
        if self.turning_epoch is None:
            self.previous_state = copy.deepcopy(self.run.network.state_dict())

    def loss(self, output: Output, batch: Batch) -> Tensor:
        return compute_bootstrap_loss(output.logits, batch.labels, self.beta, "hard")

    def after_step(self) -> None:
        for group in self.run.optimisers[0].param_groups:
            group["lr_scale"] = 1 / (1 + self.lr_decay * (self.run.step + 1))

    def after_epoch(self) -> None:
        run = self.run
        self.dimensions.append(self.estimate_dimension())
        window = max(2, min(self.window, run.epochs // 4))
        monitored = self.dimensions[round(self.warmup * run.epochs) :]
        if self.turning_epoch is None and is_turning_point(monitored, window):
            self.turning_epoch = run.epoch + 1
            run.network.load_state_dict(self.previous_state)
        if self.turning_epoch is not None:
            expansion = self.dimensions[-1] / min(self.dimensions)
            self.beta = math.exp(-(run.epoch + 1) / run.epochs * expansion)
        run.log(dimension=self.dimensions[-1], beta=self.beta)

    def estimate_dimension(self) -> float:
        run = self.run
        features = nlbench.Model([run.network]).outputs(run.inputs[self.sample_indices]).features
        batches = features.tensor_split(max(1, len(features) // BATCH_SIZE))
        estimates = torch.cat(
            [estimate_local_dimensions(each, self.neighbours) for each in batches]
        )
        valid = estimates[estimates.isfinite() & (estimates > 0)]  # Undefined for duplicates.
        return valid.mean().item() if len(valid) else 1.0

    def notes(self) -> dict[str, Any]:
        return {"turning_epoch": self.turning_epoch}


def estimate_local_dimensions(features: Tensor, neighbours: int) -> Tensor:
    """Return −k / Σ log(rᵢ / rₖ), over each sample's k nearest neighbours in the batch."""
    k = min(neighbours, len(features) - 1)
    distances = torch.cdist(features, features).topk(k + 1, largest=False).values[:, 1:]
    return -k / (distances / distances[:, -1:] + 1e-8).log().sum(1)


def is_turning_point(dimensions: list[float], window: int) -> bool:
    """Whether the last value is two standard deviations above the `window` values before it."""
    preceding = np.array(dimensions[-window - 1 : -1])
    if len(preceding) < window:
        return False
    return bool(dimensions[-1] > preceding.mean() + 2 * preceding.std() + 1e-9)
