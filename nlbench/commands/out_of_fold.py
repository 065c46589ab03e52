"""Out-of-fold class probabilities for the samples of both splits, as `suspects` needs them."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from nlbench.api import Corruption, Data
from nlbench.commands.all_samples import create_all_samples, execute_or_raise
from nlbench.commands.workspace import Workspace
from nlbench.detection.scoring import predict_with_learners
from nlbench.planning.task_factory import AllSamplesTaskFactory, FoldTaskFactory
from nlbench.tasks.records import create_labels_record


@dataclass(frozen=True)
class OutOfFoldPredictor:
    workspace: Workspace
    method: Any
    data: Data
    folds: np.ndarray
    """Each sample's fold."""

    @property
    def uses_learners(self) -> bool:
        """The default learners take vectors, unless a method or a network's setting is given."""
        [cell], [grid] = self.workspace.cells, self.workspace.suite.grid
        is_table = self.data.train.inputs.ndim == 2 and not grid.backbone
        has_vectors = bool(cell.backbone.encoder() or is_table)
        return has_vectors and not (self.method or grid.recipe or grid.epochs)

    def predict_classes(
        self, labels: np.ndarray, use_boosting: bool = True
    ) -> dict[str, np.ndarray]:
        """The probabilities of each model that learns from `labels`, by its name."""
        if not self.uses_learners:
            return {"method": self.predict_with_method(labels)}
        thread_count = len(self.workspace.executor.workers) * self.workspace.suite.threads
        vectors, class_count = self.load_vectors(), len(self.data.classes)
        predictions = predict_with_learners(
            vectors, labels, class_count, self.folds, thread_count, use_boosting
        )
        print(f"Scored without a network, by: {', '.join(predictions)}", file=sys.stderr)
        return predictions

    def load_vectors(self) -> np.ndarray:
        """The inputs of both splits, or the frozen backbone's features of them."""
        [cell], executor = self.workspace.cells, self.workspace.executor
        factory = AllSamplesTaskFactory(
            self.workspace.inputs, executor.environment, cell, 0, cell.data
        )
        inputs = factory.create_problem(factory.encoder).inputs
        if factory.encoder:
            execute_or_raise(executor, [task for task, _ in inputs.chunks], cell.backbone.spec)
        return inputs.load_array(executor.create_task_context("cpu"))

    def predict_with_method(self, labels: np.ndarray) -> np.ndarray:
        workspace, folds = self.workspace, self.folds
        [cell], inputs, executor = workspace.cells, workspace.inputs, workspace.executor
        pipeline = inputs.registry.build_pipeline(self.method or cell.dataset.detector)
        all_samples = create_all_samples(cell.data, self.data, labels)
        as_given = Corruption(labels, trusted=np.zeros(len(labels), bool), verified=False)
        fits = {}
        for fold in np.unique(folds).tolist():
            record = create_labels_record(
                as_given, all_samples, fold, cell.recipe.validation, folds == fold
            )
            factory = FoldTaskFactory(
                inputs, executor.environment, cell, fold, inputs.add_record(record)
            )
            fits[fold] = factory.create_fit(pipeline)[1]
        execute_or_raise(executor, list(fits.values()), pipeline.spec)
        probabilities = np.empty((len(labels), len(self.data.classes)))
        for fold, fit in fits.items():
            probabilities[folds == fold] = workspace.store.read(fit.key).arrays[
                "early_stopped/test"
            ]
        return probabilities
