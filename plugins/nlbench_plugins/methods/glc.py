from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

import nlbench
from nlbench import Batch, Output, Samples
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe
from nlbench_plugins.methods._correction import compute_forward_loss


class GoldLossCorrection(nlbench.TrainingMethod):
    """Estimates the transition matrix on a trusted subset, then corrects the rest
    (Hendrycks et al., 2018)."""

    name, version = "glc", 1
    privileges = ("trusted-subset",)
    # The defaults of the authors' script, for CIFAR-10 and CIFAR-100. Both stages use the recipe.
    presets = {
        "cifar": {
            "trusted": 0.1,
            **build_cifar_recipe("cosine", 75, lr=0.1, nesterov=True),
        }
    }

    def fit(self, trainer: nlbench.Trainer) -> nlbench.Trained:
        train, (trusted_indices, trusted_labels) = trainer.data.train, trainer.data.trusted
        self.is_trusted = np.isin(np.arange(len(train)), trusted_indices)
        if self.is_trusted.all():
            raise nlbench.Unsupported("glc needs untrusted samples, but all are trusted")
        noisy_model = trainer.train(samples=train.take(~self.is_trusted)).last
        probabilities = noisy_model.probabilities(train.inputs[trusted_indices])
        self.transition = compute_class_means(probabilities, trusted_labels)
        labels = train.labels.copy()
        labels[trusted_indices] = trusted_labels
        return trainer.train(self, Samples(train.inputs, labels))

    def start(self) -> None:
        self.matrix = torch.tensor(self.transition, dtype=torch.float32, device=self.run.device)
        self.trusted_mask = torch.tensor(self.is_trusted, device=self.run.device)

    def loss(self, output: Output, batch: Batch) -> Tensor:
        uncorrected = cross_entropy(output.logits, batch.labels, reduction="none")
        corrected = compute_forward_loss(output.logits, batch.labels, self.matrix, reduction="none")
        return torch.where(self.trusted_mask[batch.indices], uncorrected, corrected).mean()

    def notes(self) -> dict[str, Any]:
        return {"transition": self.transition.round(4)}


def compute_class_means(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return a matrix whose row i is the mean prediction on class i, or eᵢ for an empty class."""
    transition = np.eye(probabilities.shape[1])
    for label in np.unique(labels):
        transition[label] = probabilities[labels == label].mean(0)
    return transition
