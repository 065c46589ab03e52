"""Selects and scales the features of a table that are appended to a text encoder's vectors."""

from typing import Any

import numpy as np

from nlbench_plugins.datasets._features import ENCODERS


def compute_non_text_weights(column_states: list[list[Any]]) -> np.ndarray:
    """Return 0 for each feature of a text column, and 1/√k for those of the k other columns.

    A column's features have a length of about 1, so the other columns together then have about
    the unit length of a text's vector, and neither part dominates distances.
    """
    widths = [count_features(kind, state) for _, kind, state in column_states]
    is_other = np.array([kind != "text" for _, kind, _ in column_states]) & np.greater(widths, 0)
    return np.repeat(is_other / np.sqrt(max(1, is_other.sum())), widths)


def count_features(kind: str, state: dict[str, Any]) -> int:
    empty_cell = np.full((1, 1), np.nan) if kind == "numeric" else np.array([""], object)
    return ENCODERS[kind](**state)(empty_cell).shape[1]
