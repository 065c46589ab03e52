"""Replacements for fitted scikit-learn estimators, whose own state lasts only for one release.

Exported models name these classes and their attributes, so renaming one needs a format migration.
"""

import copy
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import treelite
from sklearn import ensemble
from sklearn.base import BaseEstimator
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from nlbench.persistence.traversal import walk_objects

TREE_CLASSIFIERS = (
    DecisionTreeClassifier,
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesClassifier,
    ensemble.GradientBoostingClassifier,
    ensemble.HistGradientBoostingClassifier,
)


@dataclass
class Standardizer:
    """A `StandardScaler` as plain arrays."""

    mean_: np.ndarray
    scale_: np.ndarray

    def transform(self, inputs: np.ndarray) -> np.ndarray:
        dtype = inputs.dtype if inputs.dtype.kind == "f" else np.float64
        return (inputs - self.mean_.astype(dtype)) / self.scale_.astype(dtype)


@dataclass
class TreeEnsemble:
    """A tree classifier in Treelite's format, which later versions of Treelite can read."""

    checkpoint: np.ndarray
    classes_: np.ndarray
    input_dtype: str

    def predict_proba(self, inputs: np.ndarray) -> np.ndarray:
        model = treelite.Model.deserialize_bytes(self.checkpoint.tobytes())
        probabilities = treelite.gtil.predict(model, np.asarray(inputs, self.input_dtype))[:, 0]
        if probabilities.shape[1] < len(self.classes_):  # Binary boosting gives P(class 1) alone.
            return np.hstack([1 - probabilities, probabilities])
        return probabilities

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(inputs).argmax(1)]


def make_portable(state: dict[str, Any]) -> dict[str, Any]:
    """Copy `state`, with each estimator that has a replacement replaced."""
    replacements = {}
    # A meta-estimator, such as a pipeline, relies on its parts' internals, so they stay.
    for value in walk_objects(state, is_leaf=lambda value: isinstance(value, BaseEstimator)):
        if isinstance(value, (StandardScaler, *TREE_CLASSIFIERS)):
            with suppress(treelite.TreeliteError, NotImplementedError):
                replacements[id(value)] = convert_estimator(value)
    return copy.deepcopy(state, replacements)


def convert_estimator(estimator: Any) -> Standardizer | TreeEnsemble:
    if isinstance(estimator, StandardScaler):
        mean = estimator.mean_ if estimator.with_mean else 0
        return Standardizer(np.array(mean), np.array(estimator.scale_ if estimator.with_std else 1))
    if isinstance(estimator, DecisionTreeClassifier):  # Treelite imports only ensembles.
        tree, estimator = estimator, ensemble.RandomForestClassifier(1)
        fitted = {name: value for name, value in vars(tree).items() if name.endswith("_")}
        vars(estimator).update(fitted, estimators_=[tree])
    checkpoint = treelite.sklearn.import_model(estimator).serialize_bytes()
    # scikit-learn's other trees round their inputs to float32.
    is_histogram = isinstance(estimator, ensemble.HistGradientBoostingClassifier)
    dtype = "float64" if is_histogram else "float32"
    return TreeEnsemble(np.frombuffer(checkpoint, np.uint8), estimator.classes_, dtype)
