"""Intervals and paired tests that count the variance of seeds and of test samples.

docs/protocol.md derives them. NaN marks a missing run.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

SIGNIFICANCE_LEVEL = 0.05
# Differences of accuracies carry rounding error, which a t-test would treat as variance.
TOLERANCE = 1e-12


@dataclass(frozen=True)
class MeanEstimates:
    """Each row's seed count, mean, standard error, degrees of freedom and 95% t interval."""

    count: np.ndarray
    mean: np.ndarray
    error: np.ndarray
    degrees_of_freedom: np.ndarray
    margin: np.ndarray

    @classmethod
    def from_values(
        cls, values: np.ndarray, sample_variance: np.ndarray | None = None, unit_count: int = 2
    ) -> MeanEstimates:
        """`sample_variance` is the part of each mean's variance that is due to the choice of the
        `unit_count` test samples. With one seed, it is the only part that can be counted."""
        count = np.isfinite(values).sum(1)
        seed_freedom = np.where(count > 1, count - 1, np.nan)
        mean = np.nansum(values, 1) / np.where(count > 0, count, np.nan)
        variance = np.nansum((values - mean[:, None]) ** 2, 1) / seed_freedom / count
        freedom = seed_freedom
        if sample_variance is not None:  # Welch and Satterthwaite's degrees of freedom.
            spread = np.nan_to_num(variance**2 / seed_freedom) + sample_variance**2 / (
                unit_count - 1
            )
            variance = np.nan_to_num(variance) + sample_variance
            freedom = np.divide(variance**2, spread, out=np.ones(len(mean)), where=spread > 0)
        error = np.sqrt(variance)
        return cls(
            count,
            mean,
            error,
            freedom,
            special.stdtrit(freedom, 1 - SIGNIFICANCE_LEVEL / 2) * error,
        )


def compute_paired_p_values(differences: MeanEstimates) -> np.ndarray:
    """Return the two-sided t-test p value of each row, or NaN if it has fewer than two seeds.

    With zero variance t is undefined: all-zero differences give 1, and a constant nonzero
    difference gives the p value of the sign test.
    """
    count, magnitude = differences.count, np.abs(differences.mean)
    is_constant = differences.error < TOLERANCE
    t = magnitude / np.where(is_constant, np.nan, differences.error)
    sign_test_p = np.where(magnitude < TOLERANCE, 1, 2 * 0.5**count)
    t_test_p = 2 * special.stdtr(differences.degrees_of_freedom, -t)
    return np.where(count < 2, np.nan, np.where(is_constant, sign_test_p, t_test_p))


def estimate_sample_variances(residuals: np.ndarray, has_seed: np.ndarray) -> np.ndarray:
    """The variance that the choice of test samples adds to each mean and to each difference.

    `residuals` (methods, seeds, units) holds each unit's contribution to the error of a score, and
    `has_seed` (methods, seeds) says which exist. The result (methods, methods) has the means'
    variances on its diagonal. Each pair uses the seeds that both methods have.
    """
    method_count = len(residuals)
    common_seeds = (has_seed[:, None] & has_seed[None]).reshape(method_count**2, -1)
    patterns, inverse = np.unique(common_seeds, axis=0, return_inverse=True)
    pattern_indices = inverse.reshape(method_count, method_count)
    variances = np.full((method_count, method_count), np.nan)
    for index, seeds in enumerate(patterns):
        if seeds.any():
            methods = np.flatnonzero((pattern_indices == index).any(1))
            block, is_whole = np.ix_(methods, methods), seeds.all() and len(methods) == method_count
            covariance = estimate_covariance(
                residuals if is_whole else residuals[np.ix_(methods, seeds)]
            )
            own = covariance.diagonal()
            estimates = np.diag(own) + own[:, None] + own[None] - 2 * covariance
            variances[block] = np.where(
                pattern_indices[block] == index, estimates, variances[block]
            )
    return variances.clip(min=0)


def estimate_covariance(residuals: np.ndarray) -> np.ndarray:
    """Only what a unit does on all seeds is due to that unit, so this averages the products of
    residuals from different seeds. One seed cannot tell the two apart, and counts everything."""
    method_count, seed_count, _ = residuals.shape
    sums, flat = residuals.sum(1), residuals.reshape(method_count, -1)
    all_products = (sums @ sums.T).astype(float)
    if seed_count == 1:
        return all_products
    return (all_products - flat @ flat.T) / (seed_count * (seed_count - 1))


def apply_holm_correction(p_values: np.ndarray) -> np.ndarray:
    """Apply Holm's step-down adjustment. NaN values do not count as tests."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(
        1, np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    )
    return adjusted
