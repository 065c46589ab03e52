"""Chooses the test samples, and finds the samples that must share a split."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import nlbench

TEST_FOLD_COUNT, MIN_EXPECTED_MATCH_COUNT = 5, 5


def select_test_samples(
    labels: np.ndarray, verified: np.ndarray, groups: np.ndarray, is_verified_audit: np.ndarray
) -> np.ndarray:
    """Mask the audit sample if it is verified and other samples are not, else a random fifth.

    Other verified samples were chosen for review, so their accuracy would be biased.
    """
    is_fully_verified, is_test = (verified >= 0).all(), is_verified_audit
    if is_fully_verified or not is_test.any():
        strata = verified if is_fully_verified else labels
        is_test = nlbench.folds(strata, TEST_FOLD_COUNT, nlbench.stream("test"), groups) == 0
    corrected = np.where(verified >= 0, verified, labels)
    is_test_only_class = is_test & ~np.isin(corrected, corrected[~is_test])
    return is_test & ~np.isin(groups, groups[is_test_only_class])


def merge_groups(duplicates: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Return each sample's connected component, where duplicates and group members are linked."""
    duplicate_codes = pd.factorize(duplicates)[0]
    if groups is None:
        return duplicate_codes
    grouped_indices = np.flatnonzero(groups != "")
    size = 2 * len(duplicate_codes)
    group_nodes = len(duplicate_codes) + pd.factorize(groups[grouped_indices])[0]
    return label_components(duplicate_codes[grouped_indices], group_nodes, size)[duplicate_codes]


def label_components(first: np.ndarray, second: np.ndarray, node_count: int) -> np.ndarray:
    edges = coo_array((np.ones(len(first)), (first, second)), shape=(node_count, node_count))
    return connected_components(edges, directed=False)[1]


def has_coincidental_duplicates(columns: Iterable[np.ndarray]) -> bool:
    """Whether each column has few values, and rows would match even if they were shuffled."""
    match_probability = 1.0
    for column in columns:
        counts = pd.Series(column.ravel()).value_counts(dropna=False).to_numpy()
        match_probability *= np.square(counts / len(column)).sum()
        match_count = match_probability * len(column)
        if len(counts) ** 2 > len(column) or match_count < MIN_EXPECTED_MATCH_COUNT:
            return False
    return True
