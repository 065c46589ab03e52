from collections.abc import Sequence
from functools import partial
from itertools import groupby, product
from operator import itemgetter
from typing import Any

import numpy as np
from pydantic import Field

import nlbench
from nlbench import NoisyData, Samples
from nlbench_plugins.methods._discriminant import Discriminant, validate_feature_count
from nlbench_plugins.methods._features import SCALING_DESCRIPTION, Scaler, Scaling
from nlbench_plugins.methods._linear import Criterion, LinearModel, ModelSelector

RIDGE_CANDIDATES = (1.0, 0.1, 0.01)
ROUND_CANDIDATES = (0, 1, 2, 3, 5, 8, 12, 20, 30)


class NoisyDiscriminant(nlbench.StandaloneMethod):
    """Fits a Gaussian to each true class, and the transition matrix, by expectation-maximisation
    (Lawrence and Schölkopf, 2001)."""

    name, version = "noisy-lda", 1
    tunable = {"scaling": ("centred", "standard", "unit"), "criterion": ("accuracy", "likelihood")}
    rounds: int | None = Field(
        None, ge=0, description="0 is plain LDA; by default, the best of 0 to 30 on held-out labels"
    )
    ridge: float | None = Field(
        None,
        ge=1e-4,
        description="added to the covariance, times the mean variance; by default, 0.01 to 1",
    )
    scaling: Scaling = Field("centred", description=SCALING_DESCRIPTION)
    criterion: Criterion = Field(
        "accuracy", description="the held-out score that chooses the ridge and the number of rounds"
    )

    def check(self, setting: nlbench.Setting) -> None:
        validate_feature_count(self.name, setting.shape)

    def fit(self, data: NoisyData[np.ndarray]) -> None:
        ridges = (self.ridge,) if self.ridge else RIDGE_CANDIDATES
        round_counts = ROUND_CANDIDATES if self.rounds is None else (self.rounds,)
        self.scaler = Scaler.from_inputs(data.train.inputs, self.scaling)
        fit_models = partial(fit_discriminants, classes=data.classes)
        settings = list(product(ridges, round_counts))
        selector = ModelSelector(fit_models, settings, data, self.scaler, self.criterion)
        self.model, (self.chosen_ridge, self.chosen_rounds) = selector.model, selector.setting
        self.suspicion_scores = selector.compute_suspicion()

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.model.compute_probabilities(self.scaler.transform(inputs))

    def suspicion(self) -> np.ndarray:
        return self.suspicion_scores

    def notes(self) -> dict[str, Any]:
        chosen = {"ridge": self.chosen_ridge, "rounds": self.chosen_rounds}
        return chosen | {"transition": self.model.transition}


def fit_discriminants(
    samples: Samples[np.ndarray], settings: Sequence[tuple[float, int]], classes: int
) -> dict[tuple[float, int], LinearModel]:
    """Fit each (ridge, round count). Consecutive settings with one ridge share their rounds."""
    models, one_hot = {}, np.eye(classes, dtype=np.float32)[samples.labels]
    discriminant = Discriminant(samples.inputs, settings[0][0])
    for ridge, group in groupby(settings, itemgetter(0)):
        round_counts = [count for _, count in group]
        if ridge != discriminant.ridge:
            discriminant.set_ridge(ridge)
        weights, biases = fit_gaussians(discriminant, one_hot)
        # T = I is a fixed point, so T starts as the confusion of the predictions with the labels.
        memberships = LinearModel(weights, biases).compute_probabilities(samples.inputs)
        model = LinearModel(weights, biases, estimate_transition(memberships, one_hot))
        for count in range(max(round_counts) + 1):
            if count:
                memberships = model.compute_posterior(samples)
                transition = estimate_transition(memberships, one_hot)
                model = LinearModel(*fit_gaussians(discriminant, memberships), transition)
            if count in round_counts:
                models[ridge, count] = model
    return models


def fit_gaussians(
    discriminant: Discriminant, memberships: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights Σ⁻¹μ and the biases log π − ½μᵀΣ⁻¹μ, shifted to uncentred features."""
    priors, means, weights = discriminant.solve_classes(memberships)
    log_priors = np.log(priors, out=np.full(len(priors), -np.inf), where=priors > 0)
    return weights, log_priors - ((means / 2 + discriminant.mean) * weights.T).sum(1)


def estimate_transition(memberships: np.ndarray, one_hot: np.ndarray) -> np.ndarray:
    """T[i, j] ∝ the membership of class i summed over the samples labelled j. It is never 0."""
    counts = memberships.T @ one_hot + 1e-6
    return counts / counts.sum(1, keepdims=True)
