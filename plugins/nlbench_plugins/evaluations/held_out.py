from typing import Any, Literal

import numpy as np
from pydantic import Field
lazy from sklearn.metrics import average_precision_score

import nlbench

CALIBRATION_BIN_COUNT = 15
MIN_PROBABILITY = 1e-7
MIN_IMBALANCE_RATIO = 1.5
"""Below this ratio of the largest class to the smallest, no class counts as rare."""


class HeldOutAccuracy(nlbench.Evaluation):
    """Accuracy on the clean test set, with measures of class balance and of calibration."""

    name, version = "test", 1
    metrics = {
        "balanced_accuracy": nlbench.Metric("balanced", "%", mean_over="classes"),
        "rare_recall": nlbench.Metric("rare classes", "%"),
        "worst_recall": nlbench.Metric("worst class", "%"),
        "map": nlbench.Metric("mAP", "%"),
        "ece": nlbench.Metric("ECE", "%", higher_is_better=False),
        "log_loss": nlbench.Metric("log loss", higher_is_better=False),
    }
    rank: Literal["accuracy", "balanced_accuracy", "worst_recall", "map", "ece", "log_loss"] = (
        Field("accuracy", description="the metric that ranks")
    )

    def get_ranking_metric(self) -> str:
        return self.rank

    def score(
        self, fitted: nlbench.Fitted, truth: nlbench.Truth, context: nlbench.Context
    ) -> dict[str, Any]:
        early_stopped = compute_metrics(fitted.early_stopped.test, truth)
        suffixed = {f"{name}_early_stopped": value for name, value in early_stopped.items()}
        return compute_metrics(fitted.last.test, truth) | suffixed


def compute_metrics(probabilities: np.ndarray, truth: nlbench.Truth) -> dict[str, Any]:
    """Means over classes include only the classes that the test set has."""
    labels, classes = truth.test.labels, np.unique(truth.test.labels)
    is_correct = probabilities.argmax(1) == labels
    recalls = np.array([is_correct[labels == c].mean() for c in classes])
    precisions = [average_precision_score(labels == c, probabilities[:, c]) for c in classes]
    p_label = probabilities[np.arange(len(labels)), labels].astype(np.float64)
    metrics = {
        "outcomes": is_correct,
        "accuracy": is_correct.mean(),
        "balanced_accuracy": recalls.mean(),
        "worst_recall": recalls.min(),
        "map": np.mean(precisions),
        "ece": compute_calibration_error(probabilities.max(1), is_correct),
        "log_loss": -np.log(p_label.clip(min=MIN_PROBABILITY)).mean(),
    }
    if (
        sizes := truth.class_sizes
    ) is not None and sizes.max() >= MIN_IMBALANCE_RATIO * sizes.min():
        rarest_first = np.argsort(sizes[classes], kind="stable")
        metrics["rare_recall"] = recalls[rarest_first[: max(1, len(classes) // 3)]].mean()
    return metrics


def compute_calibration_error(confidence: np.ndarray, is_correct: np.ndarray) -> float:
    """Σ_b (n_b / N)·|accuracy_b − confidence_b|, over bins of equal width (Guo et al., 2017)."""
    bins = np.ceil(confidence.clip(0, 1) * CALIBRATION_BIN_COUNT).astype(int)
    return np.abs(np.bincount(bins, is_correct - confidence.astype(np.float64))).sum() / len(bins)
