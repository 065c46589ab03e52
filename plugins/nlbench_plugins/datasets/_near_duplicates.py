"""Groups images that are resized, recompressed or retouched copies, in O(n log n) time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nlbench_plugins.datasets._splits import label_components

TREE_COUNT, MAX_LEAF_SIZE, MAX_NEIGHBOUR_COUNT, SKETCH_SIZE = 8, 256, 20, 48
# Distances are between thumbnails of zero mean and unit norm. Two images are near-duplicates if
# they are within MAX_DISTANCE and isolated, which means that their distance is under
# MAX_DISTANCE_RATIO of that to each one's kth neighbour; or if they are within TIGHT_DISTANCE.
MAX_DISTANCE, MAX_DISTANCE_RATIO, TIGHT_DISTANCE = 0.5, 0.4, 0.1
MAX_CLASS_FRACTION = 0.5


def group_near_duplicates(
    thumbnails: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each image's group, and a mask of the near-duplicates that stay ungrouped.

    A group with most of a class, as from a fixed camera, would leave that class unsplittable.
    It is reduced to its isolated pairs, and dissolved if it is still too large.
    """
    _, classes, class_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    max_group_sizes = (MAX_CLASS_FRACTION * class_sizes[classes]).astype(int).clip(min=2)
    first, second, is_isolated = find_similar_pairs(
        thumbnails, max_group_sizes.clip(max=MAX_NEIGHBOUR_COUNT)
    )
    is_linked, is_ungrouped = np.ones(len(first), bool), np.zeros(len(labels), bool)
    for is_retained in (is_isolated, False):
        groups = label_components(first[is_linked], second[is_linked], len(labels))
        member_counts = pd.Series(groups).groupby([groups, classes]).transform("size")
        is_oversized = np.isin(groups, groups[member_counts > max_group_sizes])
        is_linked &= ~is_oversized[first] | is_retained
        is_ungrouped |= is_oversized
    return label_components(first[is_linked], second[is_linked], len(labels)), is_ungrouped


def find_similar_pairs(
    thumbnails: np.ndarray, neighbour_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the two indices of each pair of near-duplicates, and whether the pair is isolated."""
    vectors = thumbnails.reshape(len(thumbnails), -1).astype(np.float32)
    vectors -= vectors.mean(1, keepdims=True)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)  # A flat image stays 0.
    radii, pairs = np.full(len(vectors), np.inf), []
    rng = np.random.default_rng(0)
    sketches = vectors @ rng.standard_normal((vectors.shape[1], SKETCH_SIZE), np.float32)
    for _ in range(TREE_COUNT if len(vectors) > MAX_LEAF_SIZE else 1):
        for leaf in split_into_leaves(sketches, np.arange(len(vectors)), rng):
            members = vectors[leaf]
            distances = np.sqrt((2 - 2 * (members @ members.T)).clip(0))
            np.fill_diagonal(distances, 0)
            # Column 0 is the image itself, so column k is its kth neighbour.
            nearest = distances.argsort()[:, : MAX_NEIGHBOUR_COUNT + 1]
            distances = np.take_along_axis(distances, nearest, 1)
            ranks = neighbour_counts[leaf].clip(max=len(leaf) - 1)
            radii[leaf] = np.minimum(radii[leaf], distances[np.arange(len(leaf)), ranks])
            limits = (MAX_DISTANCE_RATIO * radii[leaf]).clip(TIGHT_DISTANCE, MAX_DISTANCE)
            rows, columns = np.nonzero(distances < limits[:, None])
            pairs.append((leaf[rows], leaf[nearest[rows, columns]], distances[rows, columns]))
    first, second, distances = map(np.concatenate, zip(*pairs, strict=True))
    is_isolated = distances < MAX_DISTANCE_RATIO * np.minimum(radii[first], radii[second])
    is_similar = (first != second) & (is_isolated | (distances < TIGHT_DISTANCE))
    return first[is_similar], second[is_similar], is_isolated[is_similar]


def split_into_leaves(
    vectors: np.ndarray, indices: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield the leaves of a random projection tree, in which close vectors tend to share a leaf."""
    if len(indices) <= MAX_LEAF_SIZE:
        yield indices
        return
    first, second = vectors[rng.choice(indices, 2, replace=False)]
    for half in np.array_split(indices[np.argsort(vectors[indices] @ (first - second))], 2):
        yield from split_into_leaves(vectors, half, rng)
