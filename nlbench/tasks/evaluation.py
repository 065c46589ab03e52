"""The tasks that score a fitted method. No other task reads the test labels."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nlbench.api import Evaluation, Fitted, Samples, Truth, seed_globals
from nlbench.store import FingerprintedPlugin, Record
from nlbench.tasks.contexts import ContextFactory
from nlbench.tasks.fitting import Fit
from nlbench.tasks.graph import Task, TaskContext
from nlbench.tasks.predictions import CHECKPOINTS
from nlbench.tasks.records import VALIDATION
from nlbench.tasks.training import Train

OUTCOME_NAMES = {"last": "outcomes", "early_stopped": "outcomes_early_stopped"}


@dataclass(frozen=True, eq=False)
class Evaluate(Task):
    is_final = True

    fit: Train | Fit
    dataset: Task
    evaluation: FingerprintedPlugin[Evaluation]
    factory: ContextFactory

    def compute(self, context: TaskContext) -> Record:
        evaluation, fit, problem = self.evaluation.plugin.clone(), self.fit, self.fit.problem
        predictions = {each: fit.load_predictions(context, each) for each in CHECKPOINTS}
        model = None
        if evaluation.needs_network and isinstance(fit, Train):
            model = fit.load_model(context, "last")
        dataset = context.read_record(self.dataset).arrays
        test = Samples(problem.test_inputs.load_array(context), dataset["test_labels"])
        class_sizes = np.bincount(dataset["labels"], minlength=problem.classes)
        validation_labels = problem.load_column(context, "labels", VALIDATION)
        truth = Truth(test, problem.find_wrong_labels(context), class_sizes, validation_labels)
        seed_globals(problem.seed, "evaluation")
        fitted = Fitted(**predictions, model=model)
        scores = evaluation.score(fitted, truth, self.factory.create_context(context))
        metric = evaluation.get_ranking_metric()
        if not (isinstance(scores, Mapping) and metric in scores):
            raise TypeError(f"score() returned {scores!r}; expected a dictionary with '{metric}'")
        if not np.isfinite(scores[metric]):
            raise FloatingPointError(f"the {metric} is {scores[metric]}")
        if not problem.count_samples(context)["validation"]:  # Nothing could select an epoch.
            scores = {k: v for k, v in scores.items() if k == metric or "_early_stopped" not in k}
        arrays = {
            checkpoint: value
            for checkpoint, name in OUTCOME_NAMES.items()
            if isinstance(value := scores.get(name), np.ndarray) and value.ndim
        }
        numbers = {
            k: float(v) for k, v in scores.items() if not any(v is a for a in arrays.values())
        }
        # An evaluation that names a dataset scores on that dataset's test set.
        sample_count = (
            len(arrays["last"]) if "last" in arrays and self.factory.datasets else len(test)
        )
        outcomes: dict[str, Any] = {
            name: pack_outcomes(each, sample_count) for name, each in arrays.items()
        }
        if outcomes and self.factory.datasets:
            outcomes["sample_count"] = sample_count
        return Record(info={"scores": numbers, "outcomes": outcomes})


def pack_outcomes(correct: np.ndarray, sample_count: int) -> str:
    """One bit for each test sample, in base64."""
    if (correct.shape, correct.dtype) != ((sample_count,), bool):
        raise ValueError(
            f"score() returned outcomes of {correct.dtype} {correct.shape}; "
            f"expected bool ({sample_count},)"
        )
    return base64.b64encode(np.packbits(correct).tobytes()).decode()


@dataclass(frozen=True, eq=False)
class Reference(Task):
    """An evaluation's score with no method at all."""

    is_final = True

    shape: tuple[int, ...]
    evaluation: FingerprintedPlugin[Evaluation]
    factory: ContextFactory

    def compute(self, context: TaskContext) -> Record:
        seed_globals(self.factory.seed, "evaluation")
        evaluation = self.evaluation.plugin.clone()
        score = evaluation.reference(self.shape, self.factory.create_context(context))
        return Record(info={"scores": {"reference": float(score)}})
