import math
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

import nlbench
from nlbench import Batch, Output
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe
from nlbench_plugins.methods._robust_loss import compute_class_weights

CIFAR_SETTINGS = {
    "percentile": 99,
    "length": 0.5,
    "scoring_batch": 64,
    "balance": 0,
    **build_cifar_recipe("step", 300, lr=0.1, nesterov=True, weight_decay=1e-4, batch=256),
}


class AreaUnderTheMargin(nlbench.TrainingMethod):
    """Removes the samples whose mean margin in training is as low as that of deliberately
    mislabelled samples, and trains again (Pleiss et al., 2020)."""

    name, version = "aum", 1
    tunable = {"percentile": nlbench.Range(50, 100), "length": nlbench.Range(0.1, 1, log=True)}
    presets = {"cifar10": CIFAR_SETTINGS, "cifar100": CIFAR_SETTINGS}
    percentile: float = Field(
        99, ge=0, le=100, description="of the threshold samples' AUM, below which a label is wrong"
    )
    length: float = Field(
        0.5, gt=0, le=1, description="fraction of the epochs that each scoring run trains for"
    )
    scoring_batch: int | None = Field(
        None, ge=2, description="batch size of the scoring runs; by default the recipe's"
    )
    balance: float = Field(
        0.5, ge=0, le=1, description="scoring runs weight each label by frequency^−balance"
    )

    is_threshold: np.ndarray | None
    """In a scoring run, a mask of the threshold samples, which get the extra label C."""

    def fit(self, trainer: nlbench.Trainer) -> nlbench.Trained:
        train, recipe = trainer.data.train, self.apply_recipe_settings(trainer.recipe)
        threshold_count = max(1, len(train) // (trainer.data.classes + 1))
        set_indices = trainer.data.rng.random(len(train)).argsort() // threshold_count
        masks, areas = np.stack([set_indices == 0, set_indices == 1]), []
        for self.is_threshold in masks:
            epochs = math.ceil(self.length * recipe.epochs)
            batch_size = self.scoring_batch or recipe.batch
            trainer.train(self, epochs=epochs, batch=batch_size, schedule="constant")
            areas.append(self.margin_sums.cpu().numpy() / epochs)
        self.is_threshold = None
        self.areas, self.flagged = combine_scoring_runs(np.stack(areas), masks, self.percentile)
        if (~self.flagged).sum() < 2:
            self.flagged[:] = False
        return trainer.train(self, train.take(~self.flagged))

    def start(self) -> None:
        run, self.threshold_head = self.run, None
        if self.is_threshold is not None:
            self.threshold_head = nn.Linear(run.network.head.in_features, 1)
            is_threshold = torch.tensor(self.is_threshold, device=run.device)
            self.targets = run.labels.masked_fill(is_threshold, run.data.classes)
            self.class_weights = compute_class_weights(
                self.targets, run.data.classes + 1, self.balance
            )
            self.margin_sums = torch.zeros(len(run.labels), device=run.device)

    def loss(self, output: Output, batch: Batch) -> Tensor:
        if self.threshold_head is None:
            return super().loss(output, batch)
        logits = torch.cat([output.logits, self.threshold_head(output.features)], dim=1)
        targets = self.targets[batch.indices]
        self.margin_sums[batch.indices] += compute_margins(logits.detach(), targets)
        losses = cross_entropy(logits, targets, reduction="none")
        return (self.class_weights[targets] * losses).mean()

    def suspicion(self, model: nlbench.Model) -> np.ndarray:
        return -self.areas

    def notes(self) -> dict[str, Any]:
        return {"removed_fraction": self.flagged.mean()}


def compute_margins(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the label's logit minus the largest other logit."""
    other_logits = logits.scatter(1, labels[:, None], -math.inf)
    return logits.gather(1, labels[:, None])[:, 0] - other_logits.amax(1)


def combine_scoring_runs(
    areas: np.ndarray, is_threshold: np.ndarray, percentile: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's mean AUM, and whether it is below the threshold in every run.

    Both arguments have a row for each run. A run does not score its own threshold samples.
    """
    thresholds = [
        np.percentile(row[mask], percentile) for row, mask in zip(areas, is_threshold, strict=True)
    ]
    is_below = areas < np.array(thresholds)[:, None]
    return areas.mean(0, where=~is_threshold), is_below.all(0, where=~is_threshold)
