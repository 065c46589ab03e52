"""Measures of how columns relate, and the words of a column's name."""

import re

import numpy as np
import pandas as pd


def split_name(name: str) -> list[str]:
    """Split a name such as "raterLabel_2" into lower-case words and numbers."""
    return re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def factorize_cells(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's code, with -1 for an empty one, and the distinct values."""
    return pd.factorize(np.where(cells == "", np.nan, cells) if cells.dtype == object else cells)


def count_equal_pairs(codes: np.ndarray) -> int:
    sizes = np.unique(codes, return_counts=True)[1]
    return int(sizes @ (sizes - 1))


def measure_dependence(keys: np.ndarray, codes: np.ndarray) -> float:
    """Return how often two rows with one key share a code, from 0 by chance to 1 for always."""
    if not (key_pair_count := count_equal_pairs(keys)):
        return 0
    observed = count_equal_pairs(keys * (codes.max() + 2) + codes) / key_pair_count
    return correct_for_chance(observed, count_equal_pairs(codes) / (len(codes) * (len(codes) - 1)))


def measure_agreement(votes: np.ndarray, labels: np.ndarray) -> float:
    """Return Cohen's kappa over the rows that have a vote, which is -1 for none."""
    votes, labels = votes[votes >= 0], labels[votes >= 0]
    size = max(votes.max(), labels.max()) + 1
    expected = np.bincount(votes, minlength=size) @ np.bincount(labels, minlength=size)
    return correct_for_chance((votes == labels).mean(), expected / len(labels) ** 2)


def correct_for_chance(observed: float, expected: float) -> float:
    return (observed - expected) / (1 - expected) if expected < 1 else 0


def correlate_with_classes(numbers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the Pearson correlation of `numbers` with each class's indicator."""
    centred, sizes = numbers - numbers.mean(), np.bincount(labels)
    scales = np.sqrt(centred @ centred * sizes * (1 - sizes / len(labels)))
    return np.bincount(labels, centred) / np.where(scales > 0, scales, np.inf)
