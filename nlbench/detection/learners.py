"""Cheap learners, and their out-of-fold probabilities.

They are scikit-learn's estimators with fixed settings. The method plugins of the same families
cross-validate their settings within each fit and take no sparse input, so they are far slower.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from nlbench.api import stratified, stream
from nlbench.detection.features import Features

# Time and memory of the trees grow with the number of classes.
MAX_BOOSTED_CLASSES, MAX_FOREST_CLASSES = 30, 100
MAX_BOOSTED_FEATURES, MAX_NARROW_WIDTH = 64, 64
MAX_BOOSTED_CELLS, MAX_LINEAR_CELLS = 5_000_000, 50_000_000
MAX_NONPARAMETRIC_ROWS, PREDICTED_CHUNK_ROWS = 10_000, 20_000
LINEAR_ROWS_PER_WEIGHT, LARGE_ROW_COUNT = 100, 50_000


@dataclass(frozen=True)
class Learner:
    estimator: Any
    inputs: Any
    max_row_count: int
    """A larger training set is subsampled, so that the time is linear in the number of rows."""

    def list_folds(self, folds: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Each fold's index and mask. Two suffice if half of the rows fill a training set."""
        if self.max_row_count <= len(folds) / 2:
            folds = np.unique(folds, return_inverse=True)[1] % 2
        return [(fold, folds == fold) for fold in np.unique(folds).tolist()]

    def predict_fold(
        self, labels: np.ndarray, fold: int, is_held_out: np.ndarray, probabilities: np.ndarray
    ) -> None:
        """Learn from the other rows, and fill the held-out rows of `probabilities`."""
        train, test = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)
        train = train[stratified(labels[train], self.max_row_count, stream("suspects", fold))]
        if len(classes := np.unique(labels[train])) == 1:
            probabilities[test, classes[0]] = 1
            return
        estimator = clone(self.estimator).fit(self.inputs[train], labels[train])
        for rows in np.array_split(test, 1 + len(test) // PREDICTED_CHUNK_ROWS):
            probabilities[np.ix_(rows, classes)] = estimator.predict_proba(self.inputs[rows])


def create_learners(
    features: Features, class_count: int, train_count: int, use_boosting: bool
) -> dict[str, Learner]:
    """The learners that suit the data, by name. `train_count` is the smallest training set's."""
    row_count, width = features.dense.shape
    linear_row_count = min(
        max(MAX_NONPARAMETRIC_ROWS, MAX_LINEAR_CELLS // (width + class_count)),
        max(LARGE_ROW_COUNT, LINEAR_ROWS_PER_WEIGHT * features.complete.shape[1] * class_count),
    )
    penalties = {"linear": 1, "weakly penalised linear": 30 if features.terms is None else 5}
    learners = {
        name: Learner(LogisticRegression(C=c), features.complete, linear_row_count)
        for name, c in penalties.items()
    }
    neighbour_count = int(np.clip(train_count / (2 * class_count), 1, 30))
    learners["neighbours"] = Learner(
        KNeighborsClassifier(neighbour_count, algorithm="brute"),
        features.reduced,
        MAX_NONPARAMETRIC_ROWS,
    )
    # A FrozenEstimator would be shared by concurrent folds, and a pipeline's fit modifies it.
    kernel_map = FunctionTransformer(features.fit_kernel_map().transform)
    kernel = make_pipeline(kernel_map, LeastSquaresClassifier())
    learners["kernel"] = Learner(kernel, features.reduced, 2 * MAX_NONPARAMETRIC_ROWS)
    if features.terms is not None:
        learners["naive Bayes"] = Learner(MultinomialNB(alpha=0.3), features.terms, row_count)
        if features.terms.shape[1] == features.complete.shape[1]:
            return learners  # On text alone, trees are slow and add nothing.
    if class_count <= MAX_FOREST_CLASSES:
        forest = ExtraTreesClassifier(
            min_samples_leaf=3,
            max_features=0.5 if width <= MAX_NARROW_WIDTH else "sqrt",
            random_state=0,
        )
        learners["forest"] = Learner(forest, features.dense, MAX_NONPARAMETRIC_ROWS)
    if use_boosting and class_count <= MAX_BOOSTED_CLASSES:
        width = min(width, MAX_BOOSTED_FEATURES)
        boosting = make_pipeline(SelectKBest(k=width), BoostedClassifier())
        max_row_count = max(MAX_NONPARAMETRIC_ROWS, MAX_BOOSTED_CELLS // (width * class_count))
        learners["boosted trees"] = Learner(boosting, features.dense, max_row_count)
        if min(max_row_count, row_count // 2) >= LARGE_ROW_COUNT:
            # Boosting then learns from five times as many rows as these two, which add little.
            del learners["neighbours"]
            learners["forest"].estimator.set_params(n_estimators=25)
    return learners


class LeastSquaresClassifier(ClassifierMixin, BaseEstimator):
    """Ridge regression on one-hot labels, whose outputs estimate the probabilities."""

    def fit(self, inputs: np.ndarray, labels: np.ndarray) -> LeastSquaresClassifier:
        self.regression_ = Ridge(alpha=1).fit(inputs, labels[:, None] == np.unique(labels))
        return self

    def predict_proba(self, inputs: np.ndarray) -> np.ndarray:
        outputs = self.regression_.predict(inputs).clip(1e-6)
        return outputs / outputs.sum(1, keepdims=True)


class BoostedClassifier(ClassifierMixin, BaseEstimator):
    """Gradient boosting, stopped on a tenth of each class. scikit-learn's own validation split
    raises an error for a class of one sample."""

    def fit(self, inputs: np.ndarray, labels: np.ndarray) -> BoostedClassifier:
        is_train = np.zeros(len(labels), bool)
        train_count = max(int(0.9 * len(labels)), len(np.unique(labels)))
        is_train[stratified(labels, train_count, stream("boosting"))] = True
        validation = {"X_val": inputs[~is_train], "y_val": labels[~is_train]}
        self.trees_ = HistGradientBoostingClassifier(
            learning_rate=0.15,
            max_iter=150,
            max_leaf_nodes=int(np.clip(len(labels) // 400, 8, 31)),
            l2_regularization=3,
            max_features=0.4,
            max_bins=100,
            early_stopping=not is_train.all(),
            n_iter_no_change=6,
            tol=1e-4,
            random_state=0,
        ).fit(inputs[is_train], labels[is_train], **({} if is_train.all() else validation))
        return self

    def predict_proba(self, inputs: np.ndarray) -> np.ndarray:
        return self.trees_.predict_proba(inputs)
