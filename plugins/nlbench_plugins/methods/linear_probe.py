from collections.abc import Sequence
from functools import partial
from itertools import groupby, product
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from scipy.optimize import minimize

import nlbench
from nlbench import NoisyData, Samples
from nlbench_plugins.methods._features import SCALING_DESCRIPTION, Scaler, Scaling
from nlbench_plugins.methods._linear import Criterion, LinearModel, ModelSelector, Selection

C_CANDIDATES = (1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0)
ITERATION_CANDIDATES = (10, 20, 50, 100)


class LinearProbe(nlbench.StandaloneMethod):
    """Logistic regression, with its penalty and iteration limit chosen on held-out noisy labels
    (Zhu et al., 2024)."""

    name, version = "linear-probe", 1
    tunable: ClassVar[dict[str, Any]] = {
        "scaling": ("centred", "standard", "unit"),
        "criterion": ("accuracy", "likelihood"),
    }
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "cifar10n": {"scaling": "raw", "selection": "folds", "criterion": "accuracy"}
    }
    c: float | None = Field(
        None, gt=0, description="inverse strength of the L2 penalty; by default, 1e-4 to 100"
    )
    iterations: int | None = Field(
        None, ge=1, description="iteration limit of L-BFGS; by default, 10 to 100"
    )
    scaling: Scaling = Field("centred", description=SCALING_DESCRIPTION)
    criterion: Criterion = Field(
        "accuracy",
        description="the held-out score that chooses the penalty and the iteration limit",
    )
    selection: Selection = Field(
        "pooled",
        description="hold out the validation split and folds up to 5,000 samples, or folds",
    )

    def fit(self, data: NoisyData[np.ndarray]) -> None:
        self.suspicion_scores = self.select_model(data).compute_suspicion()

    def select_model(self, data: NoisyData[np.ndarray]) -> ModelSelector[tuple[float, int]]:
        c_values = (self.c,) if self.c else C_CANDIDATES
        limits = (self.iterations,) if self.iterations else ITERATION_CANDIDATES
        self.scaler = Scaler.from_inputs(data.train.inputs, self.scaling)
        selector = ModelSelector(
            partial(fit_regressions, classes=data.classes),
            list(product(c_values, limits)),
            data,
            self.scaler,
            self.criterion,
            self.selection,
        )
        self.model, (self.chosen_c, self.chosen_iterations) = selector.model, selector.setting
        return selector

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.model.compute_probabilities(self.scaler.transform(inputs))

    def suspicion(self) -> np.ndarray:
        return self.suspicion_scores

    def notes(self) -> dict[str, Any]:
        return {"c": self.chosen_c, "iterations": self.chosen_iterations}


def fit_regressions(
    samples: Samples[np.ndarray], settings: Sequence[tuple[float, int]], classes: int
) -> dict[tuple[float, int], LinearModel]:
    """Fit each (c, iteration limit). Consecutive settings with one c share an optimisation."""
    models = {}
    for c, group in groupby(settings, itemgetter(0)):
        limits = [limit for _, limit in group]
        for limit, model in fit_regression_path(samples, classes, c, limits).items():
            models[c, limit] = model
    return models


def fit_regression_path(
    samples: Samples[np.ndarray], classes: int, c: float, limits: Sequence[int]
) -> dict[int, LinearModel]:
    """Minimise Σ cross-entropy + ‖W‖²/2c by L-BFGS, and return the model at each limit."""
    x, labels = torch.from_numpy(samples.inputs), torch.tensor(samples.labels)[None]
    shape, minus_ones = (classes, x.shape[1] + 1), -torch.ones(labels.shape)
    offsets = np.where(np.bincount(samples.labels, minlength=classes), 0, -np.inf)

    def compute_objective(flat_solution: np.ndarray) -> tuple[float, np.ndarray]:
        solution = torch.from_numpy(flat_solution).view(shape)
        weights, biases = solution[:, :-1], solution[:, -1] + torch.from_numpy(offsets)
        log_probabilities = torch.addmm(biases[:, None].float(), weights.float(), x.T).log_softmax(
            0
        )
        loss = -log_probabilities.gather(0, labels).sum(dtype=torch.float64)
        # The lower bound avoids subnormal numbers, on which matrix products are very slow.
        errors = log_probabilities.clamp_(min=-50).exp_().scatter_add_(0, labels, minus_ones)
        gradient = torch.cat([errors @ x + weights / c, errors.sum(1, keepdim=True)], dim=1)
        value = loss + weights.square().sum() / (2 * c)
        return value.item() / len(x), gradient.numpy().ravel() / len(x)

    def create_model(flat_solution: np.ndarray) -> LinearModel:
        solution = flat_solution.reshape(shape)
        return LinearModel(solution[:, :-1].T.astype(np.float32), solution[:, -1] + offsets)

    path: list[LinearModel | None] = []
    result = minimize(
        compute_objective,
        np.zeros(shape).ravel(),
        jac=True,
        method="L-BFGS-B",
        callback=lambda each: path.append(create_model(each) if len(path) + 1 in limits else None),
        options={"maxiter": max(limits), "gtol": 1e-4},
    )
    snapshots = dict(enumerate(path, 1))
    return {limit: snapshots.get(limit) or create_model(result.x) for limit in limits}
