"""Compares a finished training's trace with the true labels, which the training never saw."""

from collections.abc import Sequence

import numpy as np

from nlbench.training.monitor import draw_monitored_indices


def compute_memorisation(
    trace: Sequence[tuple[np.ndarray, np.ndarray]], labels: np.ndarray, truth: np.ndarray, seed: int
) -> list[dict[str, float]]:
    """For each epoch, the fractions of labels that are fitted or corrected and, if the method
    selects or weights samples, the precision and recall of what it keeps."""
    indices = draw_monitored_indices(len(labels), seed)
    labels, truth = labels[indices], truth[indices]
    is_right, is_selective = labels == truth, any((weights != 1).any() for _, weights in trace)
    points = []
    for predicted, weights in trace:
        head = slice(len(predicted))
        ratios = {
            "right_fitted": (predicted == labels[head], is_right[head]),
            "wrong_fitted": (predicted == labels[head], ~is_right[head]),
            "wrong_corrected": (predicted == truth[head], ~is_right[head]),
        }
        if is_selective:
            ratios |= {"kept_precision": (is_right, weights), "kept_recall": (weights, is_right)}
        points.append(
            {
                name: round(float(np.average(x, weights=w)), 4)
                for name, (x, w) in ratios.items()
                if w.any()
            }
        )
    return points
