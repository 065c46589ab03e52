"""Upgrades the trees of a format 1 model from scikit-learn 1.9, whose `Tree` 1.10 cannot load."""

import io
import json
import zipfile
from typing import Any

import numpy as np
from sklearn.tree import BaseDecisionTree
from sklearn.tree._tree import NODE_DTYPE, Tree

from nlbench.persistence.traversal import walk_objects

SCHEMA = "schema.json"
NUMERIC_SPLIT, LEAF, NUMERIC_FEATURE = 0, -1, -1


def find_sklearn_version(archive: bytes) -> str | None:
    """Format 1 records no versions, but each estimator's state holds scikit-learn's."""
    versions = []

    def collect_version(node: dict[str, Any]) -> dict[str, Any]:
        if "_sklearn_version" in node:
            versions.append(json.loads(node["_sklearn_version"]["content"]))
        return node

    json.loads(zipfile.ZipFile(io.BytesIO(archive)).read(SCHEMA), object_hook=collect_version)
    return next(iter(versions), None)


def unwrap_trees(archive: bytes) -> bytes:
    """Return the skops archive with each `Tree` replaced by the dictionary of its state."""

    def rewrite_node(node: dict[str, Any]) -> dict[str, Any]:
        return node["content"] if node.get("__loader__") == "TreeNode" else node

    source, buffer = zipfile.ZipFile(io.BytesIO(archive)), io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as destination:
        for name in source.namelist():
            content: str | bytes = source.read(name)
            if name == SCHEMA:
                content = json.dumps(json.loads(content, object_hook=rewrite_node))
            destination.writestr(name, content)
    return buffer.getvalue()


def rebuild_trees(state: dict[str, Any]) -> None:
    """In the state of an unwrapped archive, give each tree estimator a `Tree` again."""
    estimators = [each for each in walk_objects(state) if isinstance(each, BaseDecisionTree)]
    for estimator in (each for each in estimators if hasattr(each, "tree_")):  # Else not fitted.
        stored = estimator.tree_
        nodes = np.zeros(len(stored["nodes"]), NODE_DTYPE)
        for name in stored["nodes"].dtype.names:
            nodes[name] = stored["nodes"][name]
        # 1.10 added categorical splits. All earlier splits are numeric.
        nodes["split_kind"] = np.where(nodes["left_child"] < 0, LEAF, NUMERIC_SPLIT)
        estimator.categorical_features = estimator.is_categorical_ = None
        feature_count, output_count = estimator.n_features_in_, estimator.n_outputs_
        class_counts = np.full(output_count, getattr(estimator, "n_classes_", 1), np.intp)
        category_counts = np.full(feature_count, NUMERIC_FEATURE, np.intp)
        estimator.tree_ = Tree(feature_count, class_counts, output_count, category_counts)
        estimator.tree_.__setstate__(stored | {"nodes": nodes})
