import copy
from typing import Any

import numpy as np
from pydantic import Field
from torch import nn

import nlbench
from nlbench_plugins.evaluations._transfer import Transfer, convert_to_stored_shape
from nlbench_plugins.noise.uniform import Uniform


class FineTune(Transfer):
    """Trains a new head, then the whole network, on a target (Ding et al., 2019)."""

    name, version = "finetune", 1
    aliases = ("fine-tune",)
    reference_name = "The same network from scratch"
    noise: float = Field(0, ge=0, le=1, description="uniform noise in the target's training labels")
    epochs: int = Field(10, ge=1, description="epochs that train the whole network")
    head_epochs: int = Field(2, ge=1, description="epochs that first train only the new head")

    def score(
        self, fitted: nlbench.Fitted, truth: nlbench.Truth, context: nlbench.Context
    ) -> dict[str, Any]:
        assert fitted.model is not None
        target = self.load_target(truth.test.inputs.shape[1:], context)
        train, classes = self.corrupt_training_set(target, context), len(target.classes)
        network = copy.deepcopy(fitted.model.network).requires_grad_(False)
        network.head = nn.Linear(network.head.in_features, classes)
        # The source's augmentation may not preserve the target's classes, as with flipped digits.
        network = context.train(
            train, classes, network, epochs=self.head_epochs, augment="none"
        ).network
        network.requires_grad_(True)
        model = context.train(train, classes, network, epochs=self.epochs, augment="none")
        outcomes = compute_outcomes(model, target.test)
        return {"accuracy": outcomes.mean(), "outcomes": outcomes}

    def reference(self, shape: tuple[int, ...], context: nlbench.Context) -> float:
        target = self.load_target(convert_to_stored_shape(shape), context)
        train, epochs = self.corrupt_training_set(target, context), self.head_epochs + self.epochs
        model = context.train(train, len(target.classes), epochs=epochs, augment="none")
        return compute_outcomes(model, target.test).mean()

    def corrupt_training_set(
        self, target: nlbench.Data, context: nlbench.Context
    ) -> nlbench.Samples[np.ndarray]:
        labels = Uniform(rate=self.noise).corrupt(target, context).labels
        return nlbench.Samples(target.train.inputs, labels)


def compute_outcomes(model: nlbench.Model, test: nlbench.Samples[np.ndarray]) -> np.ndarray:
    return model.probabilities(test.inputs).argmax(1) == test.labels
