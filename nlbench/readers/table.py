"""Reads users' tables, for every command."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nlbench.errors import UsageError
from nlbench.readers.cells import (
    NumberedRow,
    clean_rows,
    remove_total_row,
    split_header,
    stack_rows,
    validate_column_count,
)
from nlbench.readers.content import (
    JSON_SUFFIXES,
    TABLE_SUFFIXES,
    decode_lines,
    get_format_suffix,
    read_content,
)
from nlbench.readers.delimited import detect_delimiter, parse_rows
from nlbench.readers.numbers import (
    NumberError,
    is_missing_value,
    is_number,
    parse_numbers,
    parse_plain_numbers,
)
from nlbench.readers.records import read_json_rows, read_typed_rows


class Table:
    """A CSV, JSON or Parquet file or a data frame, without title rows, empty rows or padding.

    Every cell is kept as text, so that the caller decides whether "NA" is a missing value.
    """

    def __init__(self, source: Any, header: bool = True, delimiter: str | None = None) -> None:
        self.name = str(source) if isinstance(source, str | Path) else "the data frame"
        self.delimiter: str | None = None
        names, rows = self.open_source(source, header, delimiter)
        validate_column_count(len(names), self.name)
        if not names:
            raise UsageError(f"{self.name} is empty")
        self.cells = stack_rows(rows, len(names))
        if self.delimiter:
            self.cells = remove_total_row(self.cells, self.name)
        is_filled = (self.cells != "").any(0)
        # A spreadsheet can save empty columns with no name.
        indices = [
            index
            for index, name in enumerate(names)
            if is_filled[index] or (header and not name.startswith("Unnamed: "))
        ]
        self.column_indices = {names[index]: index for index in indices}
        if len(self.column_indices) < len(indices):
            [(duplicate, _)] = Counter(names[index] for index in indices).most_common(1)
            raise UsageError(f"{self.name} has two columns named '{duplicate}'")

    @classmethod
    def claims(cls, source: Any) -> bool:
        """Whether `source` is a data frame, or a path with the suffix of a table."""
        if isinstance(source, str | Path):
            has_suffix = get_format_suffix(Path(source)) in (*TABLE_SUFFIXES, ".zip")
            return has_suffix and not Path(source).is_dir()
        return isinstance(source, pd.DataFrame)

    @property
    def columns(self) -> list[str]:
        return list(self.column_indices)

    def __len__(self) -> int:
        return len(self.cells)

    def open_source(
        self, source: Any, has_header: bool, delimiter: str | None
    ) -> tuple[list[str], Iterator[NumberedRow]]:
        """Return the column names and the data rows. Set `delimiter` for delimited text."""
        is_file = isinstance(source, str | Path)
        content, suffix = read_content(Path(source)) if is_file else (source, None)
        if suffix in (None, ".parquet"):
            rows = read_typed_rows(content, self.name)
        elif suffix in JSON_SUFFIXES:
            rows = read_json_rows("".join(decode_lines(content, self.name)), self.name)
        else:
            lines = decode_lines(content, self.name)
            self.delimiter = delimiter or ("\t" if suffix == ".tsv" else detect_delimiter(lines))
            numbered_rows = clean_rows(parse_rows(lines, self.delimiter, self.name))
            return split_header(numbered_rows, has_header, self.name)
        return next(rows), clean_rows(enumerate(rows))

    def read_texts(self, column: str) -> np.ndarray:
        """Return the cells as strings, with "" for an empty cell and JSON for a list."""
        return self.cells[:, self.column_indices[column]].astype(object)

    def find_missing_values(self, column: str) -> np.ndarray:
        """Return a mask of the cells that are empty or hold a marker such as NA."""
        return np.fromiter(map(is_missing_value, self.read_texts(column)), bool)

    def summarize_non_numeric(self, column: str) -> tuple[float, int, str | None]:
        """Return the fraction of non-numeric values, their distinct count, and an example."""
        cells = self.read_texts(column).tolist()
        if parse_plain_numbers(cells) is not None:
            return 0, 0, None
        counts = Counter(text for text in cells if not is_missing_value(text))
        texts = [text for text in counts if not is_number(text)]
        fraction = sum(counts[text] for text in texts) / max(1, counts.total())
        return fraction, len(texts), min(texts, default=None)

    def read_numbers(self, column: str) -> np.ndarray:
        """Parse numbers, with decimal commas and percentages. A missing value becomes NaN."""
        texts = self.read_texts(column).tolist()
        try:
            return np.array(parse_numbers(texts, self.delimiter), float)
        except NumberError as error:
            raise UsageError(
                f"{self.name}: '{error.text}' in the column {column} {error.problem} "
                f"(data row {texts.index(error.text) + 1})"
            ) from None
