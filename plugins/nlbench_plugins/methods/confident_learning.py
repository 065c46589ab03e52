from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

import nlbench


class ConfidentLearning(nlbench.TrainingMethod):
    """Removes the labels that out-of-fold predictions confidently contradict, and trains again
    (Northcutt et al., 2021)."""

    name, version = "confident-learning", 2
    aliases = ("cl",)
    tunable = {"length": nlbench.Range(0.1, 1, log=True)}
    rule: Literal["by-count", "confident"] = Field(
        "by-count",
        description="remove as many labels as the confident joint counts, or those it contradicts",
    )
    folds: int = Field(5, ge=2, le=100)
    length: float = Field(
        0.25, gt=0, le=1, description="fraction of the epochs that each fold trains for"
    )
    weighted: bool = Field(True, description="weight each class by 1 / P(label | class)")

    def fit(self, trainer: nlbench.Trainer) -> nlbench.Trained:
        train, probabilities = trainer.data.train, trainer.out_of_fold(self.folds, self.length)
        self.self_confidence = probabilities[np.arange(len(train)), train.labels]
        self.flagged = find_label_issues(probabilities, train.labels, self.rule)
        self.class_weights = np.ones(trainer.data.classes)
        if self.weighted:
            self.class_weights = compute_class_weights(probabilities, train.labels)
        return trainer.train(
            self, train.take(~self.flagged) if (~self.flagged).sum() > 1 else train
        )

    def start(self) -> None:
        weights = torch.tensor(self.class_weights, dtype=torch.float32, device=self.run.device)
        # A mean weight of 1 leaves the effective learning rate and weight decay unchanged.
        self.loss_weights = weights / weights[self.run.labels].mean()

    def loss(self, output: nlbench.Output, batch: nlbench.Batch) -> Tensor:
        losses = cross_entropy(output.logits, batch.labels, self.loss_weights, reduction="none")
        return losses.mean()

    def suspicion(self, model: nlbench.Model) -> np.ndarray:
        return 1 - self.self_confidence

    def notes(self) -> dict[str, Any]:
        return {"removed_share": self.flagged.mean(), "class_weights": self.class_weights}


def find_label_issues(probabilities: np.ndarray, labels: np.ndarray, rule: str) -> np.ndarray:
    """Return a mask of the labels to remove, never one that is the most probable class.

    `by-count` is cleanlab's prune_by_noise_rate, and `confident` its confident_learning.
    """
    disagrees = probabilities.argmax(1) != labels
    if rule == "confident":
        guesses = nlbench.compute_confident_guesses(probabilities, labels)
        return disagrees & (guesses >= 0) & (guesses != labels)
    counts = round_preserving_row_sums(nlbench.compute_confident_joint(probabilities, labels))
    flagged = np.zeros(len(labels), bool)
    for label, other_class in np.argwhere(counts * (1 - np.eye(len(counts)))):
        indices = np.flatnonzero(labels == label)
        margins = probabilities[indices, label] - probabilities[indices, other_class]
        flagged[indices[np.argsort(margins, kind="stable")[: counts[label, other_class]]]] = True
    return disagrees & flagged


def round_preserving_row_sums(values: np.ndarray) -> np.ndarray:
    """Round down, then round up each row's largest remainders until its integer sum is restored."""
    floors = np.floor(values + 1e-9)
    ranks = np.argsort(np.argsort((floors - values).round(9), axis=1, kind="stable"), axis=1)
    return floors.astype(int) + (ranks < (values - floors).sum(1, keepdims=True).round())


def compute_class_weights(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return 1 / P(label i | class i), which restores each class's estimated size after pruning."""
    joint = nlbench.compute_confident_joint(probabilities, labels)
    return joint.sum(0).clip(1) / joint.diagonal().clip(1)
