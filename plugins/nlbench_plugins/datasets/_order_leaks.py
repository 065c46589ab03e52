"""Finds the columns that record the order of the rows, which leaks the label of a sorted file."""

import re

import numpy as np
import pandas as pd

from nlbench_plugins.datasets._dates import convert_to_seconds, has_day_first, parse_dates

MIN_DISTINCT_VALUES = 20
MIN_UNIX_TIME = 1e9
MAX_MEAN_STEP = 10
NUMBERED_NAME = re.compile(r"^([^\d ]* ?[^\d ]*)(\d+)[^\d ]*$")


def is_order_column(cells: np.ndarray, kind: str, labels: np.ndarray) -> bool:
    """Whether `cells` are a running number, or a timestamp in a file that is sorted by class."""
    numbers = read_ordinals(cells, kind, labels.max() + 1)
    distinct_numbers = np.unique(numbers := numbers[np.isfinite(numbers)])
    if len(distinct_numbers) < MIN_DISTINCT_VALUES:
        return False
    steps = np.diff(numbers)
    is_monotonic = bool((steps >= 0).all() or (steps <= 0).all())
    if kind == "date" or (distinct_numbers[0] >= MIN_UNIX_TIME and is_monotonic):
        return is_monotonic and is_sorted_by_class(labels)
    if (numbers % 1).any():
        return False
    gaps = np.diff(distinct_numbers)
    # Few random integers are often half regular by chance.
    min_fraction = 0.5 if is_monotonic or len(numbers) >= 100 else 0.9
    is_regular = (gaps == gaps.min()).mean() >= min_fraction
    # Measurements that were this regular or this dense would have repeated values.
    is_unique = len(distinct_numbers) >= 0.9 * len(numbers)
    if is_unique and (is_regular or (is_monotonic and gaps.mean() <= MAX_MEAN_STEP)):
        return True
    max_restart_count = min(max(labels.max(), 5), len(steps) / 10)
    if distinct_numbers[0] in (0, 1) and (steps != 1).sum() <= max_restart_count:
        return is_sorted_by_class(labels)
    has_class_blocks = np.count_nonzero(np.diff(labels)) == labels.max()
    is_batch_number = is_monotonic and is_regular and len(distinct_numbers) >= len(numbers) / 10
    return bool(is_batch_number and has_class_blocks)


def read_ordinals(cells: np.ndarray, kind: str, class_count: int) -> np.ndarray:
    """Return numbers, dates in seconds, or the numbers in names such as "Sample 12"."""
    if kind == "numeric":
        return cells
    if kind == "date":
        return convert_to_seconds(parse_dates(cells, has_day_first(cells)))
    if kind == "text" and NUMBERED_NAME.match(cells[0]):
        parts = pd.Series(cells).str.extract(NUMBERED_NAME)
        if parts[1].notna().all() and parts[0].nunique() <= class_count:
            return parts[1].map(float).to_numpy()
    return np.empty(0)


def is_sorted_by_class(labels: np.ndarray) -> bool:
    """Whether each class is the majority in one range of rows, which tolerates wrong labels."""
    class_count = labels.max() + 1
    chunks = np.array_split(labels, min(8 * class_count, len(labels)))
    majorities = np.array([np.bincount(chunk).argmax() for chunk in chunks])
    run_count = np.count_nonzero(np.diff(majorities)) + 1
    is_exactly_sorted = np.count_nonzero(np.diff(labels)) < class_count
    return bool(is_exactly_sorted or 1 < run_count == len(set(majorities)))
