"""A fitted method's predictions: validated before they are stored, and read back."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nlbench.api import Method
from nlbench.tasks.graph import Task, TaskContext
from nlbench.tasks.problem import Problem
from nlbench.tasks.records import VALIDATION

CHECKPOINTS = ("last", "early_stopped")
SPLITS = ("train", "validation", "test")


def validate_predictions(
    checkpoint: str,
    predicted: Mapping[str, Any],
    suspicion: Any,
    problem: Problem,
    context: TaskContext,
) -> dict[str, np.ndarray]:
    """Return the arrays to store for this checkpoint."""
    sizes = problem.count_samples(context)
    arrays = {split: np.asarray(predicted[split], np.float32) for split in predicted}
    for split, array in arrays.items():
        if array.shape != (expected := (sizes[split], problem.classes)):
            raise ValueError(f"predictions must have shape {expected}, not {array.shape}")
        if not np.isfinite(array).all():
            raise FloatingPointError("the predictions hold NaN or infinite values")
    if suspicion is not None:
        arrays["suspicion"] = np.asarray(suspicion, np.float64)
        if np.shape(suspicion) != (sizes["train"],) or not np.isfinite(suspicion).all():
            raise ValueError("suspicion() must give one finite score for each training sample")
    return {f"{checkpoint}/{name}": array for name, array in arrays.items()}


def summarise_fit(
    arrays: Mapping[str, np.ndarray],
    method: Method,
    problem: Problem,
    estimate: Task | None,
    context: TaskContext,
) -> dict[str, Any]:
    """The method's notes, and its validation accuracies if there is a validation split."""
    labels = problem.load_column(context, "labels", VALIDATION)
    accuracies = {
        checkpoint: float((arrays[f"{checkpoint}/validation"].argmax(1) == labels).mean())
        for checkpoint in CHECKPOINTS
        if len(labels)
    }
    # Through JSON here, so that a note that cannot be stored fails this task and no other.
    notes = json.loads(json.dumps(method.notes(), default=lambda array: array.tolist()))
    if estimate:
        notes["estimated_noise_rate"] = context.read_record(estimate).info["noise-rate"]
    return {"validation": accuracies, "notes": notes}


@dataclass
class StoredPredictions:
    """Implements `nlbench.Predictions`."""

    arrays: Mapping[str, np.ndarray]
    labels: np.ndarray
    predict_train: Callable[[], np.ndarray] | None = None
    """For a network, whose pass over the training set is deferred until it is needed."""

    def __post_init__(self) -> None:
        self.validation, self.test = self.arrays["validation"], self.arrays["test"]

    @cached_property
    def train(self) -> np.ndarray:
        return self.predict_train() if self.predict_train else self.arrays["train"]

    @cached_property
    def suspicion(self) -> np.ndarray:
        if "suspicion" in self.arrays:
            return self.arrays["suspicion"]
        return 1 - self.train[np.arange(len(self.labels)), self.labels].astype(np.float64)
