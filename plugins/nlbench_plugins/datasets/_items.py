"""Finds the rows that describe one item, as in an export with a row for each annotation."""

import re
from collections.abc import Mapping
from functools import reduce

import numpy as np
import pandas as pd

from nlbench_plugins.datasets._association import factorize_cells, measure_dependence, split_name
from nlbench_plugins.datasets._features import hash_rows
from nlbench_plugins.datasets._splits import merge_groups

ANNOTATOR = re.compile(
    r"(annotator|rater|labell?er)( (id|name|email))?|(annotated|labell?ed|completed|rated) by"
)
# These name an annotator only if each of them has one row of an item.
PERSON = re.compile(r"(worker|coder|judge|reviewer|grader|expert|user|reader)( ?(id|name|email))?")
ANNOTATION_METADATA = re.compile(
    r"lead time|(created|updated|annotated|labell?ed|submitted) (at|on)|annotation .*|time spent"
)
MIN_ITEM_COUNT = 10
MAX_ITEM_FRACTION = 0.1
MAX_MEAN_ITEM_SIZE = 10
MIN_MEAN_TEXT_BYTES = 20
MAX_CANDIDATE_KEYS = 5
MAX_SAMPLED_ROWS, MAX_SAMPLED_COLUMNS = 10_000, 50


def select_names(pattern: re.Pattern[str], columns: list[str]) -> list[str]:
    return [column for column in columns if pattern.fullmatch(" ".join(split_name(column)))]


def find_items(
    features: Mapping[str, np.ndarray],
    text_columns: list[str],
    keys: Mapping[str, np.ndarray],
    ids: np.ndarray | None,
    is_test: np.ndarray,
) -> np.ndarray:
    """Return each row's item. Rows are linked by their id, their texts, or most of their features.

    Only texts link rows across a given split, whose parts may each count their ids from 0.
    """
    row_count = len(is_test)
    codes = {column: factorize_cells(cells)[0] for column, cells in features.items()}
    by_cardinality = sorted(codes.values(), key=lambda each: -each.max())
    candidates = [
        *[each for each in by_cardinality if has_small_groups(each)][:MAX_CANDIDATE_KEYS],
        *filter(has_small_groups, (factorize_cells(cells)[0] for cells in keys.values())),
    ]
    links = [link for key in candidates if (link := link_by_features(key, codes)) is not None]
    links += [] if ids is None else [factorize_cells(ids)[0]]
    links = [np.where(link < 0, -1, 2 * link + is_test) for link in links]
    if text_columns:
        texts = reduce(np.add, (features[column] for column in text_columns))
        text_codes, distinct_texts = factorize_cells(texts)
        lengths = [len(text.encode()) for text in distinct_texts[:MAX_SAMPLED_ROWS]]
        if has_small_groups(text_codes) and np.mean(lengths) >= MIN_MEAN_TEXT_BYTES:
            links.append(text_codes)
    items = np.arange(row_count)
    for link in links:
        # A value as frequent as "no comment" identifies no item.
        is_linked = (link >= 0) & (np.bincount(link + 1)[link + 1] <= MAX_ITEM_FRACTION * row_count)
        merged = merge_groups(items, np.where(is_linked, link.astype(object), ""))
        if np.bincount(merged).max() <= MAX_ITEM_FRACTION * row_count:
            items = merged
    return items


def has_small_groups(codes: np.ndarray) -> bool:
    row_count = (codes >= 0).sum()
    return max(MIN_ITEM_COUNT, row_count / MAX_MEAN_ITEM_SIZE) <= codes.max() + 1 < row_count


def link_by_features(key: np.ndarray, codes: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """If `key` determines half of the features, return a code for their values, or else None."""
    is_repeated = (key >= 0) & (np.bincount(key + 1)[key + 1] > 1)
    rows = np.flatnonzero(is_repeated)[np.argsort(key[is_repeated])[:MAX_SAMPLED_ROWS]]
    if len(rows) < 2 * MIN_ITEM_COUNT:
        return None

    def is_determined(column: str) -> bool:
        # The threshold allows for items whose keys collide, as rounded measurements do.
        return measure_dependence(key[rows], codes[column][rows]) >= 0.5

    # A sample of the columns rejects most keys of a wide table.
    for columns in (list(codes)[:: 1 + len(codes) // MAX_SAMPLED_COLUMNS], list(codes)):
        determined = {column: codes[column] for column in filter(is_determined, columns)}
        if len(determined) < max(2, len(columns) / 2):
            return None
    return np.where(key < 0, -1, pd.factorize(hash_rows({**determined, "": key}))[0])


def find_annotation_columns(
    features: Mapping[str, np.ndarray], people: Mapping[str, np.ndarray], items: np.ndarray
) -> list[str]:
    """If one of `people` annotates each item once, return the features that vary within items."""
    repeat_count = len(items) - len(np.unique(items))
    if not repeat_count or not any(
        pd.DataFrame({"item": items, "person": cells}).duplicated().sum() <= repeat_count / 10
        for cells in people.values()
    ):
        return []
    varying = [
        column
        for column, cells in features.items()
        if (codes := factorize_cells(cells)[0]).max() > 0 and measure_dependence(items, codes) < 0.5
    ]
    return varying if len(varying) < len(features) else []
