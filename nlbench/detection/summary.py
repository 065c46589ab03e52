"""Estimates of the noise: overall, for each class, and from the audit sample."""

import numpy as np
import pandas as pd
from scipy.stats import beta

from nlbench.api import Listing, select_verified_audit

CONFIDENCE_LEVEL = 0.95


def compute_expected_counts(posterior: np.ndarray, listing: Listing) -> np.ndarray:
    """J[i, j], the expected number of samples with label i and class j, given the verified ones."""
    labels, verified = listing.labels, listing.verified_labels
    counts, is_verified = np.zeros((posterior.shape[1],) * 2), verified >= 0
    np.add.at(counts, labels[~is_verified], posterior[~is_verified])
    np.add.at(counts, (labels[is_verified], verified[is_verified]), 1)
    return counts


def estimate_noise_rate(
    counts: np.ndarray, listing: Listing
) -> tuple[float, tuple[float, float] | None]:
    """The audit sample's rate and interval, or else the rate in `counts` without an interval."""
    rate, verified = max(0.0, float(1 - counts.trace() / counts.sum())), listing.verified_labels
    if (verified >= 0).all():
        return rate, (rate, rate)
    if listing.is_audited is not None:
        mask = select_verified_audit(listing.is_audited, verified, listing.groups)
        if (is_wrong := (verified != listing.labels)[mask]).size:
            return float(is_wrong.mean()), compute_rate_interval(is_wrong, listing.groups[mask])
    return rate, None


def summarise_classes(counts: np.ndarray, classes: tuple[str, ...]) -> pd.DataFrame:
    """For each label, its number of samples and the fraction that is wrong, highest first."""
    sizes = counts.sum(1).round().astype(int)
    rates = ((counts.sum(1) - counts.diagonal()) / sizes.clip(1)).clip(0, 1)
    table = pd.DataFrame({"label": classes, "count": sizes, "noise_rate": rates})[sizes > 0]
    return table.sort_values("noise_rate", ascending=False, kind="stable", ignore_index=True)


def list_confusions(counts: np.ndarray, classes: tuple[str, ...]) -> pd.DataFrame:
    """The pairs of a label and another class with at least one expected sample, commonest first."""
    names, rounded = np.array(classes, object), counts.round().astype(int)
    np.fill_diagonal(rounded, 0)
    labels, suggestions = rounded.nonzero()
    table = pd.DataFrame(
        {"label": names[labels], "suggested": names[suggestions], "count": rounded[rounded != 0]}
    )
    return table.sort_values("count", ascending=False, kind="stable", ignore_index=True)


def compute_rate_interval(is_wrong: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """The Clopper-Pearson interval of a sample of whole groups, at its effective sample size."""
    rate, members = is_wrong.mean(), np.unique(groups, return_inverse=True)[1]
    size = float(members.max() + 1)  # If the groups' variance is 0, each counts as one sample.
    if (variance := np.square(np.bincount(members, is_wrong - rate) / len(groups)).sum()) > 1e-12:
        size = min(len(groups), rate * (1 - rate) / variance)
    wrong_count, right_count, tail = rate * size, (1 - rate) * size, (1 - CONFIDENCE_LEVEL) / 2
    return (
        float(beta.ppf(tail, wrong_count, right_count + 1)) if wrong_count else 0,
        float(beta.isf(tail, wrong_count + 1, right_count)) if right_count else 1,
    )
