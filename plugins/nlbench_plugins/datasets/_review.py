"""The review of labels by a person: the audit sample, and the file of verified labels."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

import nlbench
from nlbench import UsageError
from nlbench_plugins.datasets._labels import normalise_class_name

AUDIT_SIZE, MIN_AUDIT_GROUP_COUNT, MAX_AUDIT_FRACTION = 200, 10, 0.2


def select_audit_samples(
    ids: Sequence[str] | np.ndarray | None, contents: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Mask a uniform random sample of whole groups, by a hash of `ids`, or else of `contents`.

    It depends on no label and not on the row order, so every later read finds the same sample.
    """
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    keys = normalise_ids(contents if ids is None or len(set(ids)) < len(sizes) else ids)
    # The sum modulo 2⁶⁴ is uniform for any group size, whereas the minimum favours large groups.
    hashes = np.zeros(len(sizes), np.uint64)
    np.add.at(hashes, members, pd.util.hash_array(keys.to_numpy(object), categorize=False))
    order = np.argsort(hashes, kind="stable")
    group_count = max(np.searchsorted(sizes[order].cumsum(), AUDIT_SIZE) + 1, MIN_AUDIT_GROUP_COUNT)
    return np.isin(members, order[: min(group_count, int(MAX_AUDIT_FRACTION * len(sizes)) or 1)])


def describe_verified_labels(
    labels: np.ndarray, verified: np.ndarray, is_audited: np.ndarray, is_test: np.ndarray
) -> list[str]:
    """Say what a partial review changed, and how much of the audit sample it covers."""
    if (is_verified := verified >= 0).all() or not is_verified.any():
        return []
    return [
        f"{is_verified.sum()} verified labels correct {(is_verified & (verified != labels)).sum()}",
        f"{is_verified[is_audited].sum()} of the {is_audited.sum()} audit samples are verified",
        f"the test set is {'verified' if is_verified[is_test].all() else 'unverified'}",
    ]


def read_reviewed_labels(
    path: str, ids: Sequence[str], classes: Sequence[str], indexed_labels: np.ndarray | None
) -> np.ndarray:
    """Return the class index that the table at `path` verifies for each of `ids`, or -1.

    If `ids` are row indices, `indexed_labels` holds the labels, which reveal rows that have moved.
    """
    rows = read_review_rows(path, ids)
    verified = find_class_indices(rows.verified, classes)
    if len(invalid := np.flatnonzero((rows.verified != "") & (verified < 0))):
        raise UsageError(
            f"review={path}: the verified label '{rows.verified.iloc[invalid[0]]}' of the id "
            f"'{ids[int(invalid[0])]}' is not a class; expected one of {', '.join(classes[:20])}"
        )
    if indexed_labels is not None and "label" in rows:
        listed = find_class_indices(rows.label, classes)
        is_moved = (listed >= 0) & (indexed_labels != listed) & (indexed_labels != verified)
        if is_moved.any():
            raise UsageError(
                f"review={path}: the label of row {is_moved.argmax()} differs from the dataset's; "
                "ids are row indices here, so restore the rows as they were before the review"
            )
    return verified


def find_class_indices(names: pd.Series, classes: Sequence[str]) -> np.ndarray:
    """-1 for an unknown name. Case may differ, since a spreadsheet saves true as TRUE."""
    indices = {name.casefold(): index for index, name in enumerate(classes)}
    indices |= {name: index for index, name in enumerate(classes)}
    codes, distinct_names = pd.factorize(names)
    normalised = map(normalise_class_name, distinct_names)
    return np.array([indices.get(n, indices.get(n.casefold(), -1)) for n in normalised])[codes]


def read_review_rows(path: str, ids: Sequence[str]) -> pd.DataFrame:
    """Return the columns `verified` and `label` for each of `ids`, with "" if it is unverified."""
    table = nlbench.Table(path)
    if "id" not in table.columns:
        raise UsageError(f"review={path} has no column 'id'; expected a file like suspects.csv")
    cells = {
        name: table.read_texts(name) for name in ("label", "verified") if name in table.columns
    }
    rows = pd.DataFrame({"verified": ""} | cells, table.read_texts("id")).query("verified != ''")
    if rows.empty:
        warnings.warn(f"review={path} has no value in a column 'verified'", stacklevel=2)
    keys = pd.Index(ids)
    if (normalised_keys := normalise_ids(keys)).nunique() == keys.nunique():
        rows.index, keys = normalise_ids(rows.index), normalised_keys
    if len(conflicts := (counts := rows.verified.groupby(level=0).nunique()).index[counts > 1]):
        raise UsageError(f"review={path} has different verified labels for the id '{conflicts[0]}'")
    rows = rows[~rows.index.duplicated()]
    if len(unknown_ids := rows.index.difference(keys)):
        message = (
            f"review={path}: {len(unknown_ids)} of the {len(rows)} verified ids, such as "
            f"'{unknown_ids[0]}', are not in the dataset"
        )
        if len(unknown_ids) == len(rows):
            raise UsageError(message)
        warnings.warn(message, stacklevel=2)
    return rows.reindex(keys, fill_value="")


def normalise_ids(ids: Sequence[object] | np.ndarray | pd.Index) -> pd.Index:
    """Remove leading zeros, as a spreadsheet does when it saves a file."""
    return pd.Index([str(each).lstrip("0") or "0" for each in ids], dtype=object)
