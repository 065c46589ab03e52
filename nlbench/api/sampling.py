"""Random draws that come out the same on every machine."""

import hashlib
import random

import numpy as np
lazy import torch


def stream(*names: str | int) -> np.random.Generator:
    """A generator determined by its names alone."""
    digest = hashlib.sha256("/".join(map(str, names)).encode()).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(digest)))


def derive_seed(*names: str | int) -> int:
    return int(stream(*names).random() * 2**32)


def seed_globals(*names: str | int) -> None:
    """Seed the global generators, which dropout, initialisers and some plugins draw from."""
    torch.manual_seed(seed := derive_seed(*names))
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)


def draw_permutation(count: int, rng: np.random.Generator) -> np.ndarray:
    # NumPy may change how it permutes between releases; its uniform draws are the raw bit stream.
    return np.argsort(rng.random(count), kind="stable")


def stratified(labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The sorted indices of `count` samples in the classes' proportions, every class first."""
    order = draw_permutation(len(labels), rng)
    order = order[np.argsort(labels[order], kind="stable")]
    _, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
    rank = np.arange(len(order)) - np.repeat(starts, sizes)
    priority = np.where(rank == 0, 0, (rank + 0.5) / np.repeat(sizes, sizes))
    return np.sort(order[np.argsort(priority, kind="stable")[:count]])


def draw_long_tail(labels: np.ndarray, ratio: float, rng: np.random.Generator) -> np.ndarray:
    """A mask under which class sizes fall geometrically by `ratio` (Cui et al., 2019).

    Classes go in their own order or, if one is already over twice another, from the largest down.
    Each keeps at least one sample, and at most those that it has.
    """
    classes, sizes = np.unique(labels, return_counts=True)
    if sizes.max() > 2 * sizes.min():
        order = np.argsort(-sizes, kind="stable")
        classes, sizes = classes[order], sizes[order]
    targets = (sizes[0] * ratio ** -np.linspace(0, 1, len(classes)) + 1e-9).astype(int).clip(min=1)
    shuffled, mask = draw_permutation(len(labels), rng), np.zeros(len(labels), bool)
    for label, target in zip(classes, targets, strict=True):
        mask[shuffled[labels[shuffled] == label][:target]] = True
    return mask


def draw_group_mask(groups: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A mask of whole random groups: `count` samples at most, but one group at least."""
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = draw_permutation(len(sizes), rng)
    order = order[sizes[order] <= (capacity := max(count, sizes.min()))]
    return np.isin(members, order[sizes[order].cumsum() <= capacity])


def folds(
    labels: np.ndarray, count: int, rng: np.random.Generator, groups: np.ndarray | None = None
) -> np.ndarray:
    """Each sample's fold: whole groups are assigned round-robin, class by class."""
    groups = np.arange(len(labels)) if groups is None else groups
    _, first, members = np.unique(groups, return_index=True, return_inverse=True)
    order = draw_permutation(len(first), rng)
    order = order[np.argsort(labels[first][order], kind="stable")]
    return (np.argsort(order) % count)[members]


def draw(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One class for each row of probabilities."""
    cumulative = probabilities.cumsum(axis=1)
    return (cumulative <= rng.random((len(cumulative), 1)) * cumulative[:, -1:]).sum(axis=1)
