"""The optimisation that fits a `NoiseModel`."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import Bounds, minimize

# The logits of T deviate from uniform noise under a Cauchy prior: most by little, a few by much.
DEVIATION_SCALE, WEIGHT_VARIANCE, BIAS_VARIANCE = 0.1, 10, 25
# Calibrated learners fit T = I as well as the true T. This penalty on P(label = class) breaks ties.
DIAGONAL_PENALTY = 0.01


class Solution(NamedTuple):
    weights: np.ndarray
    biases: np.ndarray
    transition: np.ndarray
    log_likelihood: float
    """Less the diagonal penalty."""
    confidence: float
    """The mean probability of each sample's likeliest class."""


class Objective:
    """The negative log posterior density of a flat vector: w, b, T's diagonal logit, deviations.

    `features` has shape (M, N, C). `diagonal` and `deviations` are initial values; deviations of
    shape (1, 1) restrict T to uniform noise.
    """

    def __init__(
        self, features: np.ndarray, labels: np.ndarray, diagonal: float, deviations: np.ndarray
    ) -> None:
        weight_count, _, class_count = features.shape
        self.features = torch.from_numpy(features.transpose(0, 2, 1).astype("f", order="C"))
        self.labels, self.identity = torch.tensor(labels), torch.eye(class_count)
        self.sizes, self.side = [weight_count, class_count, 1, deviations.size], len(deviations)
        weights, biases = np.full(weight_count, 4 / weight_count), np.zeros(class_count)
        self.initial = np.r_[weights, biases, diagonal, deviations.ravel()]

    def minimise(self) -> Solution:
        # A negative diagonal logit would make most labels wrong, and so rename the classes.
        lower_bounds = np.repeat([0, -np.inf, 0, -np.inf], self.sizes)
        result = minimize(
            self.compute_value_and_gradient,
            self.initial,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(lower_bounds),
            options={"maxiter": 150, "ftol": 1e-9},
        )
        solution = torch.from_numpy(result.x).float()
        probabilities, transition, log_likelihood = self.evaluate_model(solution)
        weights, biases, _, _ = solution.split(self.sizes)
        arrays = (each.double().numpy() for each in (weights, biases, transition))
        return Solution._make([*arrays, log_likelihood.item(), probabilities.amax(0).mean().item()])

    def evaluate_model(self, solution: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Return P(class | x) of shape (C, N), T, and the labels' penalised log-likelihood."""
        weights, biases, diagonal, deviations = solution.split(self.sizes)
        transition = (diagonal * self.identity + deviations.view(self.side, -1)).softmax(1)
        probabilities = (torch.tensordot(weights, self.features, 1) + biases[:, None]).softmax(0)
        likelihoods = (probabilities * transition.index_select(1, self.labels)).sum(0)
        penalties = DIAGONAL_PENALTY * transition.diagonal().index_select(0, self.labels)
        terms = (likelihoods + 1e-12).log() - penalties
        return probabilities, transition, terms.sum(dtype=torch.float64)

    @torch.enable_grad()
    def compute_value_and_gradient(self, flat_solution: np.ndarray) -> tuple[float, np.ndarray]:
        solution = torch.tensor(flat_solution, dtype=torch.float32, requires_grad=True)
        weights, biases, _, deviations = solution.split(self.sizes)
        *_, log_likelihood = self.evaluate_model(solution)
        value = (
            (deviations / DEVIATION_SCALE).square().log1p().sum()
            + weights.square().sum() / (2 * WEIGHT_VARIANCE)
            + biases.square().sum() / (2 * BIAS_VARIANCE)
            - log_likelihood
        ) / len(self.labels)
        [gradient] = torch.autograd.grad(value, solution)
        return value.item(), gradient.double().numpy()


def estimate_initial_logits(
    guesses: np.ndarray, labels: np.ndarray, class_count: int
) -> tuple[float, np.ndarray]:
    """The diagonal logit and the deviations at which T is the confusion of `guesses` and labels."""
    identity = np.eye(class_count)
    counts = 2 * identity + 1 / class_count
    np.add.at(counts, (guesses, labels), 1)
    logits = np.log(counts / counts.diagonal()[:, None])
    diagonal = float(-np.median(logits[identity == 0]))
    return diagonal, logits + diagonal * (1 - identity)
