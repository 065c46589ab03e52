"""Turns the rows' per-sample outcomes into the variance that is due to the test samples."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nlbench.ranking.statistics import estimate_sample_variances

# Allows for a results file that a spreadsheet has rounded.
SCORE_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Sampling:
    """A test set, as a sample from a population."""

    strata: tuple[int, ...]
    """The metric is the mean over strata of their means: one stratum, or one for each class."""
    groups: tuple[int, ...] | None
    """Samples with the same number, such as duplicates, were drawn together, and are one unit."""
    name: str = ""
    """Tells apart test sets whose labels are unknown."""

    @cached_property
    def unit_count(self) -> int:
        return len(set(self.groups)) if self.groups else len(self.strata)

    @cached_property
    def stratum_indices(self) -> np.ndarray:
        return np.unique(self.strata, return_inverse=True)[1]

    def compute_residuals(self, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For outcomes (rows, samples), return each row's score and its residuals (rows, units).

        They are scaled so that the sum of their squares estimates the variance of the score.
        """
        indices, sizes = self.stratum_indices, np.bincount(self.stratum_indices)
        if len(sizes) == 1:  # The same as below, without the two gathers.
            means = correct.mean(1, keepdims=True, dtype=np.float32)
            residuals = correct - means
        else:
            means = (correct @ create_indicator(indices) / sizes).astype(np.float32)
            residuals = correct - means[:, indices]
        # Bessel's correction: for the strata's means, and for the smaller number of units.
        correction = sizes / np.maximum(sizes - 1, 1)
        correction *= self.unit_count / max(self.unit_count - 1, 1) * (1 - 1 / len(indices))
        residuals *= (np.sqrt(correction) / sizes / len(sizes)).astype(np.float32)[indices]
        if self.groups:
            residuals = residuals @ create_indicator(np.unique(self.groups, return_inverse=True)[1])
        return means.mean(1), residuals


def create_indicator(indices: np.ndarray) -> sparse.csr_array:
    """The matrix whose product sums the columns that have the same index."""
    return sparse.csr_array((np.ones(len(indices), np.float32), (np.arange(len(indices)), indices)))


@dataclass(frozen=True)
class OutcomeTable:
    """One cell's outcomes and scores, as arrays of methods by seeds."""

    sampling: Sampling
    encoded: np.ndarray
    """In base64, and empty where there is no score."""
    scores: np.ndarray


@dataclass(frozen=True)
class SampleVariances:
    matrix: np.ndarray
    """Of each method's mean on the diagonal, and of each pair's difference elsewhere."""
    unit_count: int


@dataclass
class Outcomes:
    """The logged outcomes by `outcomes_hash`, and the logged test sets by `data_hash`."""

    lines: Mapping[str, Mapping[str, Any]] = frozendict()
    test_sets: Mapping[str, Mapping[str, Any]] = frozendict()
    samplings: dict[Any, Sampling] = field(default_factory=dict)
    variances: dict[Any, SampleVariances | None] = field(default_factory=dict)

    def find_sampling(
        self, outcomes_hash: str, data_hash: str, evaluation: str, mean_over: str | None
    ) -> Sampling | None:
        """None unless the metric is a mean of these outcomes."""
        line, test_set = self.lines.get(outcomes_hash), self.test_sets.get(data_hash)
        if line and "sample_count" in line:  # The evaluation has a test set of its own.
            return (
                Sampling((0,) * line["sample_count"], None, evaluation)
                if mean_over == "samples"
                else None
            )
        if not (line and test_set and mean_over):
            return None
        if (key := (data_hash, mean_over)) not in self.samplings:
            labels, groups = tuple(test_set["labels"]), tuple(test_set["groups"] or ()) or None
            strata = labels if mean_over == "classes" else (0,) * len(labels)
            # Subsets of one dataset have different hashes, and the same test labels.
            self.samplings[key] = Sampling(strata, groups, str(hash(labels)))
        return self.samplings[key]

    def estimate_variances(
        self, tables: Sequence[OutcomeTable], weights: Sequence[float]
    ) -> SampleVariances | None:
        """For the weighted sum of the cells. None if the outcomes do not give the scores."""
        key = tuple(
            (t.sampling, weight, *t.encoded.flat) for t, weight in zip(tables, weights, strict=True)
        )
        if key not in self.variances:  # The page ranks the same rows by both checkpoints.
            self.variances[key] = estimate_variances(tables, weights)
        return self.variances[key]


def estimate_variances(
    tables: Sequence[OutcomeTable], weights: Sequence[float]
) -> SampleVariances | None:
    """Cells that share a test set are averaged sample by sample. Others are independent."""
    has_seed = np.all([table.encoded != "" for table in tables], axis=0)
    parts = []
    for sampling in dict.fromkeys(table.sampling for table in tables):
        correct, expected = (
            np.zeros((has_seed.size, len(sampling.strata)), np.float32),
            np.zeros(has_seed.shape),
        )
        for table, weight in zip(tables, weights, strict=True):
            if table.sampling == sampling:
                correct += decode_outcomes(table.encoded, len(sampling.strata)) * np.float32(weight)
                expected += weight * table.scores
        scores, residuals = sampling.compute_residuals(correct)
        is_consistent = (
            np.abs(scores.reshape(has_seed.shape) - expected)[has_seed] < SCORE_TOLERANCE
        )
        if sampling.unit_count < 2 or not is_consistent.all():
            return None
        parts.append(residuals.reshape(*has_seed.shape, -1))
    residuals = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)
    unit_count = min(table.sampling.unit_count for table in tables)
    return SampleVariances(estimate_sample_variances(residuals, has_seed), unit_count)


def decode_outcomes(encoded: np.ndarray, sample_count: int) -> np.ndarray:
    byte_count = -(-sample_count // 8)
    packed = b"".join(
        base64.b64decode(each)[:byte_count].ljust(byte_count, b"\0") for each in encoded.flat
    )
    return np.unpackbits(
        np.frombuffer(packed, np.uint8).reshape(-1, byte_count), axis=1, count=sample_count
    )
