"""Scores each label, from the default learners or from one method's probabilities."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from operator import call

import numpy as np
from threadpoolctl import threadpool_limits

from nlbench.detection.features import Features
from nlbench.detection.learners import create_learners
from nlbench.detection.noise_model import NoiseModel, compute_posterior


@dataclass(frozen=True)
class Detection:
    scores: np.ndarray
    """From 0 to 1, and higher for a more suspect label."""
    suggestions: np.ndarray
    is_flagged: np.ndarray
    posterior: np.ndarray
    """P(class | x, label), for estimates of the noise."""


def predict_with_learners(
    vectors: np.ndarray,
    labels: np.ndarray,
    class_count: int,
    folds: np.ndarray,
    thread_count: int,
    use_boosting: bool = True,
) -> dict[str, np.ndarray]:
    """Each default learner's out-of-fold probabilities, by its name."""
    train_count = len(folds) - int(np.bincount(folds).max())
    # One thread for each fit: OpenMP stalls on a busy machine. Its limit is per thread.
    with (
        threadpool_limits(1),
        ThreadPoolExecutor(thread_count, initializer=threadpool_limits, initargs=(1,)) as executor,
        # An iteration limit, a constant feature or a rare class is no fault of the data.
        warnings.catch_warnings(action="ignore"),
    ):
        features = Features.from_vectors(vectors)
        learners = create_learners(features, class_count, train_count, use_boosting)
        predictions = {name: np.zeros((len(labels), class_count), np.float32) for name in learners}
        jobs = [
            partial(learner.predict_fold, labels, *fold, predictions[name])
            for name, learner in reversed(learners.items())  # The slowest first.
            for fold in learner.list_folds(folds)
        ]
        list(executor.map(call, jobs))
        return predictions


def score_with_learners(predictions: dict[str, np.ndarray], labels: np.ndarray) -> Detection:
    """The score is P(class ≠ label | x, label), and a label is flagged where that exceeds ½."""
    with threadpool_limits(1):
        model = NoiseModel.fit(arrays := list(predictions.values()), labels)
    if model.transition.diagonal().mean() < 1.1 / len(model.transition):
        message = "the inputs do not predict the labels, so scores and noise rate are unreliable"
        warnings.warn(message, stacklevel=2)
    probabilities = model.compute_class_probabilities(arrays)
    posterior = compute_posterior(probabilities, model.transition, labels)
    if "naive Bayes" in predictions:
        # The likelihood favours learners that reproduce systematic errors. A generative model
        # does so least, so it ranks with a fixed weight.
        probabilities = np.sqrt(probabilities) * (predictions["naive Bayes"] + 1e-3)
    ranking_posterior = compute_posterior(probabilities, model.smoothed_transition, labels)
    scores = compute_error_probabilities(ranking_posterior, labels)
    is_flagged = scores > 0.5
    if compute_error_probabilities(posterior, labels).sum() < is_flagged.sum() / 2:
        # The errors are systematic, so T omits them. The flagged ones give a lower bound.
        posterior[is_flagged] = ranking_posterior[is_flagged]
    # A flagged sample's suggestion is never its own label.
    ranking_posterior[np.arange(len(labels)), labels] = 0
    suggestions = np.where(is_flagged, ranking_posterior.argmax(1), probabilities.argmax(1))
    return Detection(scores, suggestions, is_flagged, posterior)


def score_with_method(probabilities: np.ndarray, labels: np.ndarray) -> Detection:
    """The score is 1 − P(label), and the noise model decides only how many labels are flagged."""
    combined = score_with_learners({"method": probabilities}, labels)
    scores = compute_error_probabilities(probabilities, labels)
    is_flagged = np.zeros(len(labels), bool)
    is_flagged[np.argsort(-scores, kind="stable")[: combined.is_flagged.sum()]] = True
    return Detection(scores, probabilities.argmax(1), is_flagged, combined.posterior)


def compute_error_probabilities(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return 1 - probabilities[np.arange(len(labels)), labels]
