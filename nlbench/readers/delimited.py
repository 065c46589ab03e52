"""Splits the lines of a CSV or TSV file into rows."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from nlbench.errors import UsageError
from nlbench.readers.formulas import unescape_formula

# In order of preference: a comma is also a decimal separator, and is common in text.
DELIMITERS = "\t;,|"
MAX_SAMPLED_ROWS = 200
MIN_SUSPECT_LINE_COUNT = 5
QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')

csv.field_size_limit(2**31 - 1)  # The default of 128 KiB rejects a long document.


def create_reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def measure_width(lines: list[str], delimiter: str) -> tuple[int, float]:
    """Return the commonest cell count of the first rows, and the fraction of them that has it."""
    rows = islice(filter(any, create_reader(lines, delimiter)), MAX_SAMPLED_ROWS)
    widths = [len(row) for row in rows]
    counts = Counter(width for width in widths if width > 1)
    if 2 * counts.total() < len(widths) or not counts:  # `delimiter` splits few rows.
        return 1, 0
    [(width, row_count)] = counts.most_common(1)
    return width, row_count / len(widths)


def detect_delimiter(lines: list[str]) -> str:
    """Return the delimiter that splits the most rows into the same number of cells."""
    fractions = {delimiter: measure_width(lines, delimiter)[1] for delimiter in DELIMITERS}
    return max(DELIMITERS, key=fractions.__getitem__) if any(fractions.values()) else ","


def parse_rows(lines: list[str], delimiter: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the number of each row's first line, and its cells."""
    width, index = measure_width(lines, delimiter)[0], 0
    while index < len(lines):
        if '"' in (line := lines[index]):
            cells, line_count = parse_quoted_row(lines, index, delimiter, width, name)
        else:
            cells, line_count = line.split(delimiter), 1
        yield index + 1, list(map(unescape_formula, cells)) if "'" in line else cells
        index += line_count


def parse_quoted_row(
    lines: list[str], index: int, delimiter: str, width: int, name: str
) -> tuple[list[str], int]:
    """Return the cells and the line count of the row that starts at `lines[index]`."""
    reader = create_reader(map(lines.__getitem__, range(index, len(lines))), delimiter, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        cells = None
    row_lines = lines[index : index + reader.line_num]
    are_lines_complete = all(line.count(delimiter) + 1 == width for line in row_lines)
    # Many programs write TSV without quoting, so that a quotation mark is an ordinary character.
    if delimiter == "\t" and (cells is None or are_lines_complete):
        return [unquote_cell(cell.strip()) for cell in lines[index].split(delimiter)], 1
    if cells is None:
        # Text or padding after a closing quotation mark is harmless if the row ends on its line.
        cells = next(create_reader([lines[index].rstrip("\n") + "\n"], delimiter))
        if cells[-1].endswith("\n") or len(cells) > width:
            raise UsageError(
                f"{name}: the row on line {index + 1} has a stray quotation mark; close the "
                'quoted cell, and write a quotation mark inside it as ""'
            )
        return cells, 1
    if are_lines_complete and len(row_lines) >= MIN_SUSPECT_LINE_COUNT:
        warnings.warn(
            f"{name}: lines {index + 1} to {index + len(row_lines)} are read as one row; if they "
            "are separate rows, remove the stray quotation marks on those two lines",
            stacklevel=2,
        )
    return cells, len(row_lines)


def unquote_cell(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if QUOTED_CELL.fullmatch(cell) else cell
