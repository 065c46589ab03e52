"""Combines out-of-fold probabilities into a model of the true classes and of the label noise.

P(class | x) = softmax(Σₘ wₘ log(Pₘ(x) + ε) + b), and P(label | x) = P(class | x) T. The weights w,
the biases b and the transition matrix T are fitted to the given labels. Overlap between classes
lowers P(class | x) near a boundary, whereas noise persists where the learners are certain, so the
two are separable. Errors that the inputs predict, as those of a keyword rule, count as no noise.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from nlbench.api import stratified, stream
from nlbench.detection.objective import Objective, Solution, estimate_initial_logits

PROBABILITY_OFFSET, ANCHOR_FRACTION = 0.025, 0.3
MAX_FITTED_ROWS, MAX_FITTED_CELLS, MAX_PAIRWISE_CLASSES = 20_000, 2_000_000, 100
# T is uniform noise, unless a pairwise T gains this many nats, or the classes are so well separated
# that it is identifiable.
MIN_GAIN_PER_CLASS, MIN_CONFIDENCE = 5, 0.9
# The fraction of uniform noise that `smoothed_transition` mixes in, and that noise's rate.
SMOOTHING_FRACTION, SMOOTHING_RATE = 0.3, 0.2


@dataclass(frozen=True)
class NoiseModel:
    correction: np.ndarray | None
    """The inverse of a first estimate of T. Each learner also counts multiplied by it."""
    weights: np.ndarray
    biases: np.ndarray
    transition: np.ndarray
    """T[i, j] = P(label j | class i)."""

    @classmethod
    def fit(cls, predictions: Sequence[np.ndarray], labels: np.ndarray) -> NoiseModel:
        """Maximise the posterior density. `predictions` holds an array (N, C) for each learner."""
        class_count = predictions[0].shape[1]
        row_count = min(MAX_FITTED_ROWS, MAX_FITTED_CELLS // class_count)
        rows = stratified(labels, row_count, stream("noise model"))
        sample, labels = [each[rows] for each in predictions], labels[rows]
        mean = np.mean(sample, 0)
        diagonal, deviations = estimate_initial_logits(mean.argmax(1), labels, class_count)

        def fit_model(
            anchors: np.ndarray | None, deviations: np.ndarray
        ) -> tuple[NoiseModel, Solution]:
            correction = None if anchors is None else np.linalg.pinv(anchors)
            features = np.stack([*compute_features(sample, correction)])
            fit = Objective(features, labels, diagonal, deviations).minimise()
            return cls(correction, fit.weights, fit.biases, fit.transition), fit

        anchors = estimate_anchor_transition(mean, labels)
        rate = 1 - anchors.diagonal()[mean.argmax(1)].mean()
        # Near chance, the anchors' matrix is nearly singular, or inverts the predictions.
        if class_count > MAX_PAIRWISE_CLASSES or rate > 0.9 * (1 - 1 / class_count):
            return fit_model(None, np.zeros((1, 1)))[0]
        uniform, uniform_fit = fit_model(
            create_uniform_transition(class_count, rate), np.zeros((1, 1))
        )
        pairwise, fit = fit_model(anchors, deviations)
        gain = (fit.log_likelihood - uniform_fit.log_likelihood) / class_count
        return pairwise if gain > MIN_GAIN_PER_CLASS or fit.confidence > MIN_CONFIDENCE else uniform

    @property
    def smoothed_transition(self) -> np.ndarray:
        """T with every error possible, so that it ranks labels even where it is underestimated."""
        uniform = create_uniform_transition(len(self.transition), SMOOTHING_RATE)
        return (1 - SMOOTHING_FRACTION) * self.transition + SMOOTHING_FRACTION * uniform

    def compute_class_probabilities(self, predictions: Sequence[np.ndarray]) -> np.ndarray:
        """P(class | x), without the given label."""
        logits = np.tile(self.biases, (len(predictions[0]), 1))
        features = compute_features(predictions, self.correction)
        for weight, feature in zip(self.weights, features, strict=True):
            logits += weight * feature
        return softmax(logits, axis=1)


def create_uniform_transition(class_count: int, rate: float) -> np.ndarray:
    return np.where(np.eye(class_count), 1 - rate, rate / (class_count - 1))


def compute_features(
    predictions: Sequence[np.ndarray], correction: np.ndarray | None
) -> Iterator[np.ndarray]:
    """Yield log(Pₘ + ε), and the same after `correction` has removed the noise that Pₘ learned."""
    for probabilities in predictions:
        yield np.log(probabilities + PROBABILITY_OFFSET)
        if correction is not None:
            yield np.log((probabilities @ correction).clip(0, 1) + PROBABILITY_OFFSET)


def estimate_anchor_transition(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """T from the labels of each class's most confident predictions, shrunk towards I."""
    class_count, guesses = probabilities.shape[1], probabilities.argmax(1)
    counts = 5 * np.eye(class_count)
    for guess in range(class_count):
        rows = np.flatnonzero(guesses == guess)
        anchors = rows[np.argsort(-probabilities[rows, guess])[: int(ANCHOR_FRACTION * len(rows))]]
        counts[guess] += np.bincount(labels[anchors], minlength=class_count)
    return counts / counts.sum(1, keepdims=True)


def compute_posterior(
    class_probabilities: np.ndarray, transition: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """P(class | x, label)."""
    joint = class_probabilities * transition.T[labels] + np.finfo(float).tiny
    return joint / joint.sum(1, keepdims=True)
