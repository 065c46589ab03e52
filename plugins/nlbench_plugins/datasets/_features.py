"""Infers the kind of each column of a table, and builds the feature vectors."""

import re
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

import nlbench
from nlbench_plugins.datasets._columns import (
    MAX_CATEGORIES,
    CategoricalEncoder,
    DateEncoder,
    NumericEncoder,
    TextEncoder,
)
from nlbench_plugins.datasets._dates import is_date_column
from nlbench_plugins.datasets._reader import MAX_FEATURES, SplitInputs

ENCODERS: dict[str, Any] = {
    "numeric": NumericEncoder,
    "categorical": CategoricalEncoder,
    "date": DateEncoder,
    "text": TextEncoder,
}
ENCODING_NAMES = {
    "numeric": "standardised",
    "categorical": "one-hot",
    "date": "by its parts",
    "text": "TF-IDF",
}
UNICODE_FORM = "NFC"
# The characters of a file name, serial number or address may spell the class or the row's index.
FILE_NAME = re.compile(r"(?:[\w./\\()-]+ ){0,3}[\w./\\()-]+\.[a-zA-Z]\w{1,3}")
CODE = re.compile(r"(?=.*[\d_/\\.@])[!-~]+|[\d +().-]+")
IMAGE_PATH = re.compile(r"\.(jpe?g|png|webp|bmp|gif|tiff?|avif|p[pg]m)$", re.IGNORECASE)
MAX_SAMPLED_ROWS = 1000
MAX_CELLS = 2_000_000_000
# Up to this fraction of non-numeric cells, a column is numeric and those cells are errors.
MAX_TYPO_FRACTION = 0.1
MIN_CATEGORY_COVERAGE = 0.8


def infer_column_kind(table: nlbench.Table, column: str) -> str:
    non_numeric_fraction, distinct_count, _ = table.summarize_non_numeric(column)
    if non_numeric_fraction <= MAX_TYPO_FRACTION:
        return "numeric"
    cells = table.read_texts(column)[~table.find_missing_values(column)]
    sample = cells[:: 1 + len(cells) // MAX_SAMPLED_ROWS].tolist()
    if is_date_column(sample):
        return "date"
    is_malformed_numeric = distinct_count <= 2 or not re.search(r"[^\W\d]", "".join(sample))
    if non_numeric_fraction <= 0.5 and is_malformed_numeric and len(set(sample)) > 20:
        return "numeric"
    if sample and all(IMAGE_PATH.search(text) for text in sample):
        return "image"
    return "text" if is_text_column(cells, sample) else "categorical"


def is_text_column(cells: np.ndarray, sample: list[str]) -> bool:
    """Whether the cells are varied sentences, or phrases that repeat too rarely for categories."""
    if all(map(FILE_NAME.fullmatch, sample)):
        return False
    word_count = sum(len(re.findall(r"\w+", text)) for text in sample if " " in text)
    # A script without spaces has about two wide characters to a word.
    word_count += sum(unicodedata.east_asian_width(c) == "W" for t in sample for c in t[:50]) // 2
    if word_count > 2 * len(sample) and len(set(sample)) > min(50, len(sample) / 4):
        return True
    counts = pd.Series(cells).value_counts()
    coverage = counts[counts > 2][:MAX_CATEGORIES].sum() / len(cells)
    code_count = sum(1 for text in sample if CODE.fullmatch(text))
    return len(counts) > 20 and coverage < MIN_CATEGORY_COVERAGE and code_count < len(sample) / 2


def read_column(table: nlbench.Table, column: str, kind: str, unicode_form: Any) -> np.ndarray:
    """`unicode_form` is None for a model that was fitted to texts without normalisation."""
    if kind == "numeric":
        return table.read_numbers(column)
    texts = table.read_texts(column)
    if unicode_form:
        return np.array([unicodedata.normalize(unicode_form, text) for text in texts], object)
    return texts


def join_texts(columns: Sequence[np.ndarray]) -> list[str]:
    return list(map("\n".join, zip(*columns, strict=True)))


def reshape_for_encoder(cells: np.ndarray, kind: str) -> np.ndarray:
    return cells[:, None] if kind == "numeric" else cells


def hash_rows(values: Mapping[str, np.ndarray]) -> np.ndarray:
    frame = pd.DataFrame(values, copy=False)
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()


def build_feature_inputs(
    values: Mapping[str, np.ndarray],
    kinds: Mapping[str, str],
    train_indices: np.ndarray,
    test_indices: np.ndarray,
) -> SplitInputs:
    values = {column: reshape_for_encoder(each, kinds[column]) for column, each in values.items()}
    encoders = {
        column: ENCODERS[kinds[column]].fit(values[column][train_indices]) for column in values
    }
    widths = {column: encoders[column](values[column][:1]).shape[1] for column in values}
    width = sum(widths.values())
    if not 0 < width <= MAX_FEATURES:
        raise nlbench.UsageError(
            f"the columns give {width} features; expected from 1 to {MAX_FEATURES}"
        )
    if width * (len(train_indices) + len(test_indices)) > MAX_CELLS:
        raise nlbench.UsageError(f"rows times features ({width}) exceed the limit of {MAX_CELLS:,}")
    train_inputs, test_inputs = (
        concatenate_features([encoders[column](values[column][indices]) for column in values])
        for indices in (train_indices, test_indices)
    )
    column_states = [[column, kinds[column], vars(encoder)] for column, encoder in encoders.items()]
    description = "; ".join(
        f"{kind} ({ENCODING_NAMES[kind]}): {format_column_list(columns)}"
        for kind in ENCODING_NAMES
        if (columns := [column for column in kinds if kinds[column] == kind])
    )
    description += "".join(f"; '{c}' has no repeated value" for c in widths if not widths[c])
    preprocessing = {"columns": column_states, "unicode_form": UNICODE_FORM}
    return SplitInputs(train_inputs, test_inputs, preprocessing, description)


def format_column_list(columns: list[str]) -> str:
    return textwrap.shorten(", ".join(columns), 120, placeholder=" ...")


def encode_table(
    table: nlbench.Table, column_states: list[list[Any]], unicode_form: str | None
) -> np.ndarray:
    return concatenate_features(
        [
            ENCODERS[kind](**state)(
                reshape_for_encoder(read_column(table, column, kind, unicode_form), kind)
            )
            for column, kind, state in column_states
        ]
    )


def concatenate_features(blocks: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(blocks, axis=1, dtype=np.float32)
