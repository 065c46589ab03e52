from typing import Any

import numpy as np
from pydantic import Field
lazy from sklearn.ensemble import HistGradientBoostingClassifier

import nlbench
from nlbench import NoisyData, Samples
from nlbench_plugins.methods._features import (
    convert_to_vectors,
    create_fold_masks,
    select_label_values,
)

STOPPING_FOLD_COUNT, MAX_ITERATIONS_WITHOUT_IMPROVEMENT = 5, 5


class BoostedTrees(nlbench.StandaloneMethod):
    """Histogram gradient boosting, stopped on the noisy validation loss (Friedman, 2001)."""

    name, version = "boosted-trees", 1
    tunable = {
        "lr": nlbench.Range(0.03, 0.5, log=True),
        "leaves": (2, 4, 8, 16, 31),
        "l2": nlbench.Range(0.1, 100, log=True),
    }
    lr: float = Field(0.2, gt=0, le=1, description="the factor on each tree's values")
    leaves: int = Field(8, ge=2, description="maximum leaves of a tree")
    leaf_size: int | None = Field(
        None,
        ge=1,
        description="minimum samples of a leaf; by default min(20, mean class size / 4)",
    )
    l2: float = Field(1, ge=0, description="L2 penalty on the leaves' values")
    feature_fraction: float = Field(0.3, gt=0, le=1, description="features that each split may use")
    bins: int = Field(32, ge=2, le=255, description="maximum bins of a feature")
    iterations: int = Field(
        100, ge=1, description="maximum iterations; each adds a tree for each class"
    )
    folds: int = Field(2, ge=2, le=100, description="for the out-of-fold suspicion scores")

    def fit(self, data: NoisyData[np.ndarray]) -> None:
        self.classes = data.classes
        train, validation = (
            Samples(convert_to_vectors(each.inputs), each.labels)
            for each in (data.train, data.validation)
        )
        self.iteration_count = self.iterations
        if np.isin(validation.labels, train.labels).any():
            self.estimator = self.fit_estimator(train, data.rng, validation)
        else:
            for mask in create_fold_masks(data, STOPPING_FOLD_COUNT)[:1]:
                self.fit_estimator(train.take(~mask), data.rng, train.take(mask))
            self.estimator = self.fit_estimator(train, data.rng)
        self.suspicion_scores = np.zeros(len(train))
        for mask in create_fold_masks(data, self.folds):
            estimator = self.fit_estimator(train.take(~mask), data.rng)
            probabilities = self.compute_probabilities(estimator, train.inputs[mask])
            self.suspicion_scores[mask] = 1 - select_label_values(probabilities, train.labels[mask])

    def fit_estimator(
        self,
        train: Samples[np.ndarray],
        rng: np.random.Generator,
        validation: Samples[np.ndarray] | None = None,
    ) -> HistGradientBoostingClassifier | int:
        """Boost for `iteration_count` iterations, which stopping on `validation` may reduce.

        If `train` has only one label, return that label.
        """
        if len(labels := np.unique(train.labels)) == 1:
            return int(labels[0])
        stopping = {}
        if validation and (is_known := np.isin(validation.labels, labels)).any():
            stopping = {"X_val": validation.inputs[is_known], "y_val": validation.labels[is_known]}
        estimator = HistGradientBoostingClassifier(
            learning_rate=self.lr,
            max_iter=self.iteration_count,
            max_leaf_nodes=self.leaves,
            min_samples_leaf=self.leaf_size or int(np.clip(len(train) / (4 * len(labels)), 1, 20)),
            l2_regularization=self.l2,
            max_features=self.feature_fraction,
            max_bins=self.bins,
            early_stopping=bool(stopping),
            n_iter_no_change=MAX_ITERATIONS_WITHOUT_IMPROVEMENT,
            tol=1e-3,
            random_state=int(rng.random() * 2**32),
        ).fit(train.inputs, train.labels, **stopping)
        self.iteration_count = estimator.n_iter_
        return estimator

    def compute_probabilities(
        self, estimator: HistGradientBoostingClassifier | int, features: np.ndarray
    ) -> np.ndarray:
        probabilities = np.zeros((len(features), self.classes))
        if isinstance(estimator, int):
            probabilities[:, estimator] = 1
        else:
            probabilities[:, estimator.classes_] = estimator.predict_proba(features)
        return probabilities

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.compute_probabilities(self.estimator, convert_to_vectors(inputs))

    def suspicion(self) -> np.ndarray:
        return self.suspicion_scores

    def notes(self) -> dict[str, Any]:
        return {"iterations": self.iteration_count}
