"""Exact nearest-neighbour search in chunks, and the base class of the methods that vote."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

import nlbench
from nlbench_plugins.methods._features import Scaler, select_label_values

MAX_CHUNK_ELEMENTS = 2**24
K_CANDIDATES = (1, 3, 5, 7, 11, 15, 21, 31, 51, 71, 101, 151, 201)


class Neighbours(NamedTuple):
    """Each query's neighbours (N, k), nearest first. A missing neighbour's distance is infinite."""

    indices: np.ndarray
    squared_distances: np.ndarray

    @property
    def is_present(self) -> np.ndarray:
        return np.isfinite(self.squared_distances)

    def select_nearest(self, k: int) -> Neighbours:
        return Neighbours(self.indices[:, :k], self.squared_distances[:, :k])


def find_neighbours(
    queries: np.ndarray,
    features: np.ndarray,
    k: int,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
) -> Neighbours:
    """Search `features` by Euclidean distance. `groups` holds the group indices of `queries` and of
    `features`, and excludes the neighbours in a query's own group."""
    indices = np.zeros((len(queries), k), np.int64)
    distances = np.full((len(queries), k), np.inf, np.float32)
    targets, norms = torch.from_numpy(features), torch.from_numpy(compute_squared_norms(features))
    chunk_size, count = max(1, MAX_CHUNK_ELEMENTS // len(features)), min(k, len(features))
    buffer = torch.empty(min(chunk_size, len(queries)), len(features))
    for start in range(0, len(queries), chunk_size):
        chunk = torch.from_numpy(queries[rows := slice(start, start + chunk_size)])
        # ‖q − x‖² = ‖q‖² + ‖x‖² − 2qᵀx, and ‖q‖² does not affect the order.
        partial = torch.addmm(norms, chunk, targets.T, alpha=-2, out=buffer[: len(chunk)])
        if groups:
            partial.masked_fill_(torch.from_numpy(groups[0][rows, None] == groups[1]), torch.inf)
        nearest = partial.topk(count, largest=False)
        distances[rows, :count], indices[rows, :count] = nearest.values, nearest.indices
    return Neighbours(indices, (distances + compute_squared_norms(queries)[:, None]).clip(0))


def compute_squared_norms(features: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", features, features)


def find_training_neighbours(
    features: np.ndarray, groups: np.ndarray, k: int
) -> tuple[Neighbours, Neighbours]:
    """Return each sample's k nearest among all samples, and among those outside its group.

    Only a sample that has another member of its group among its nearest is searched for twice.
    """
    nearest = find_neighbours(features, features, k + 1)
    is_excluded = (groups[nearest.indices] == groups[:, None]) & nearest.is_present
    order = np.argsort(is_excluded, axis=1, kind="stable")[:, :k]
    others = Neighbours(*(np.take_along_axis(each, order, axis=1) for each in nearest))
    rows = np.flatnonzero(is_excluded.sum(1) > 1)
    others.indices[rows], others.squared_distances[rows] = find_neighbours(
        features[rows], features, k, (groups[rows], groups)
    )
    return nearest.select_nearest(k), others


def count_votes(labels: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    """Sum the `weights` (N, k) of each row by its `labels` (N, k), and return (N, classes)."""
    cells = labels + classes * np.arange(len(labels))[:, None]
    return np.bincount(cells.ravel(), weights.ravel(), len(labels) * classes).reshape(-1, classes)


def compute_vote_fractions(labels: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    """Normalise the votes. A row without votes is uniform."""
    votes = count_votes(labels, weights, classes) + 1e-12
    return votes / votes.sum(1, keepdims=True)


def compute_label_fractions(
    neighbours: Neighbours, labels: np.ndarray, classes: int, k: int
) -> np.ndarray:
    """Return each class's fraction of the k nearest `labels`."""
    voter_labels = labels[neighbours.indices[:, :k]]
    return compute_vote_fractions(voter_labels, neighbours.is_present[:, :k], classes)


def select_k(
    others: Neighbours, labels: np.ndarray, classes: int, candidates: Sequence[int]
) -> tuple[int, int]:
    """Return the k with the best leave-one-out accuracy, and the k with the best Brier score."""
    errors, brier_scores = {}, {}
    for k in candidates:
        fractions = compute_label_fractions(others, labels, classes, k)
        errors[k] = (fractions.argmax(1) != labels).mean()
        squared_norms = compute_squared_norms(fractions)
        brier_scores[k] = (squared_norms - 2 * select_label_values(fractions, labels)).mean()
    by_brier_score = sorted(candidates, key=brier_scores.__getitem__)
    return min(by_brier_score, key=errors.__getitem__), by_brier_score[0]


class NeighbourMethod(nlbench.StandaloneMethod):
    """Predicts by a vote of the nearest training samples. `fit` sets all of its state."""

    scaler: Scaler
    features: np.ndarray
    neighbour_count: int
    training_probabilities: np.ndarray
    """From the search in `fit`, which predicting the training set would otherwise repeat."""
    suspicion_scores: np.ndarray

    @abstractmethod
    def compute_probabilities(self, neighbours: Neighbours) -> np.ndarray: ...

    def compute_features(self, inputs: np.ndarray) -> np.ndarray:
        return self.scaler.transform(inputs)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        if np.array_equal(queries := self.compute_features(inputs), self.features):
            return self.training_probabilities
        neighbours = find_neighbours(queries, self.features, self.neighbour_count)
        return self.compute_probabilities(neighbours)

    def suspicion(self) -> np.ndarray:
        return self.suspicion_scores
