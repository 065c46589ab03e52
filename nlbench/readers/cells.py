"""Removes the title, header, total and empty rows of a table, and stores its cells in one array."""

import statistics
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, islice

import numpy as np

from nlbench.errors import UsageError
from nlbench.readers.numbers import is_number

MAX_TITLE_ROWS = 50
MAX_COLUMNS = 20_000
CELLS_PER_BLOCK = 200_000
PADDING = " \t\r\n\0"
TOTAL_NAMES = ("total", "totals", "grand total", "sum")

type NumberedRow = tuple[int, list[str]]


def validate_column_count(column_count: int, name: str) -> None:
    if column_count > MAX_COLUMNS:
        raise UsageError(f"{name} has {column_count} columns; the limit is {MAX_COLUMNS}")


def clean_rows(rows: Iterable[tuple[int, Sequence[str]]]) -> Iterator[NumberedRow]:
    """Strip each cell's padding and each row's trailing empty cells, and skip the empty rows."""
    for number, row in rows:
        cells = [cell.replace("\xa0", " ").replace("\u202f", " ").strip(PADDING) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def split_header(
    rows: Iterator[NumberedRow], has_header: bool, name: str
) -> tuple[list[str], Iterator[NumberedRow]]:
    """Return the column names and the data rows. Without a header, the names are indices."""
    if not (first_rows := list(islice(rows, MAX_TITLE_ROWS))):
        raise UsageError(f"{name} is empty")
    header_index = find_header_index([cells for _, cells in first_rows])
    rows = chain(first_rows[header_index + has_header :], rows)
    if not has_header:
        all_rows = list(rows)
        return list(map(str, range(max(len(cells) for _, cells in all_rows)))), iter(all_rows)
    header = first_rows[header_index][1]
    names = [cell or f"Unnamed: {index}" for index, cell in enumerate(header)]
    return names, select_data_rows(rows, header, name)


def find_header_index(rows: list[list[str]]) -> int:
    """The header is the first row that extends to the median last column and fills more than half
    the median number of cells. A title row does not."""
    filled_counts = [sum(map(bool, row)) for row in rows]
    width, filled_count = map(statistics.median_high, (map(len, rows), filled_counts))
    for index, row in enumerate(rows):
        if len(row) >= width and 2 * filled_counts[index] > filled_count:
            return index
    return 0


def select_data_rows(
    rows: Iterable[NumberedRow], header: list[str], name: str
) -> Iterator[NumberedRow]:
    """Skip the repeats of `header` that concatenated files have, and validate each row's width."""
    folded_header = [cell.casefold() for cell in header]
    names = {"", *folded_header}
    # A row of numbers can equal a header of numbers by chance.
    words = {cell for cell in names if any(map(str.isalpha, cell))}
    for row_number, (line_number, cells) in enumerate(rows, start=1):
        if len(cells) > len(header):
            raise UsageError(
                f"{name}: on line {line_number}, data row {row_number} has more cells than the "
                f"header, with '{cells[-1]}'; quote a text that holds the delimiter, or name the "
                "column"
            )
        if all(cell.casefold() in names for cell in cells):
            folded_cells = [cell.casefold() for cell in cells]
            if words and len(header) > 1 and folded_cells == folded_header:
                continue
            filled_cells = list(filter(None, folded_cells))
            if len(set(filled_cells)) == len(filled_cells) and len(words & {*filled_cells}) > 1:
                raise UsageError(
                    f"{name}: line {line_number} is a second header, whose columns differ from "
                    "the first header's; give both parts the same columns in the same order"
                )
        yield line_number, cells


def stack_rows(rows: Iterable[NumberedRow], width: int) -> np.ndarray:
    """Return a (rows, `width`) array, which is a quarter of the size of Python's strings."""
    padded_rows = (cells + [""] * (width - len(cells)) for _, cells in rows)
    blocks = batched(padded_rows, CELLS_PER_BLOCK // width, strict=False)
    dtype = np.dtypes.StringDType()
    return np.concatenate([np.empty((0, width), dtype), *(np.array(b, dtype) for b in blocks)])


def remove_total_row(cells: np.ndarray, name: str) -> np.ndarray:
    """Remove a last row that has only numbers after the word "Total", as a spreadsheet adds."""
    if len(cells) < 2 or cells.shape[1] < 3:
        return cells
    title, *others = cells[-1].tolist()
    is_total = title.casefold().rstrip(":") in TOTAL_NAMES and title not in cells[:-1, 0]
    if not (is_total and all(is_number(cell) for cell in others if cell)):
        return cells
    warnings.warn(f"{name}: the last row, '{title}', is left out as a total", stacklevel=2)
    return cells[:-1]
