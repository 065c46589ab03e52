"""The audit sample: a random sample whose verified labels give unbiased estimates."""

import numpy as np

# The samples that a reviewer skips are not random, and bias an estimate by up to their fraction.
MIN_VERIFIED_FRACTION = 0.95


def select_verified_audit(
    is_audited: np.ndarray, verified: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Mask the audit sample's fully verified groups, or nothing if too few samples are in them."""
    is_complete = is_audited & ~np.isin(groups, groups[verified < 0])
    return is_complete & (is_complete.sum() >= MIN_VERIFIED_FRACTION * is_audited.sum())
