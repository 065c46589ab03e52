"""Evaluations, which alone see the truth."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from nlbench.api.context import Context
from nlbench.api.data import Samples
from nlbench.api.model import Model
from nlbench.api.parameters import get_declaration
from nlbench.api.plugin import Plugin
from nlbench.ranking.leaderboard import Metric


class Predictions(Protocol):
    """Class probabilities at one checkpoint."""

    validation: np.ndarray
    test: np.ndarray

    @property
    def train(self) -> np.ndarray: ...

    @property
    def suspicion(self) -> np.ndarray:
        """The method's own score for each training label, else 1 − P(label)."""


@dataclass(frozen=True)
class Fitted:
    last: Predictions
    early_stopped: Predictions
    model: Model | None = None
    """The last checkpoint, for an evaluation that sets `needs_network`."""


@dataclass(frozen=True)
class Truth:
    test: Samples[np.ndarray]
    wrong: np.ndarray
    """Which training labels are wrong."""
    class_sizes: np.ndarray | None = None
    """The number of training samples of each class, before the noise."""
    validation_labels: np.ndarray | None = None
    """The noisy labels of the validation split."""


class Evaluation(Plugin, ABC):
    """It may declare `metrics`, a `Metric` by name, to give each a label, unit and direction."""

    kind = "evaluation"
    metric: ClassVar[str] = "accuracy"
    """The score that ranks; `METRIC_early_stopped` is its early-stopped counterpart, if any."""
    higher_is_better: ClassVar[bool] = True
    needs_network: ClassVar[bool] = False
    """If so, methods that share a network share the result, and one with none is skipped."""
    reference_name: ClassVar[str] = ""

    def get_ranking_metric(self) -> str:
        """Override this if a parameter chooses the metric."""
        return self.metric

    def get_declared_metrics(self) -> dict[str, Metric]:
        declared = get_declaration(type(self), "metrics")
        items = declared.items() if isinstance(declared, Mapping) else ()
        return {name: metric for name, metric in items if isinstance(metric, Metric)}

    def check(self, shape: tuple[int, ...], context: Context) -> None:
        """Raise `Unsupported`, before any training, for unsuitable inputs."""

    @abstractmethod
    def score(self, fitted: Fitted, truth: Truth, context: Context) -> Mapping[str, Any]:
        """Numbers by name. `outcomes` and `outcomes_early_stopped` may each be a boolean array that
        says which test samples were classified correctly."""

    def reference(self, shape: tuple[int, ...], context: Context) -> float:
        """The metric with no method at all, shown beside the table if `reference_name` is set."""
        raise NotImplementedError
