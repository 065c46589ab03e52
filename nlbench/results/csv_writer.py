"""Writes CSV in which no cell runs as a formula when a spreadsheet opens it."""

from typing import Any

import pandas as pd

from nlbench.readers.formulas import escape_formula


def format_csv(table: pd.DataFrame) -> str:
    """`Table` reads each cell back unchanged."""
    names = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    escaped = table.copy(deep=False)
    for name in names:
        escaped[name] = pd.Series(map(escape_cell, table[name].tolist()), table.index, object)
    return escaped.rename(columns=escape_cell).to_csv(index=False, lineterminator="\n")


def escape_cell(value: Any) -> Any:
    return escape_formula(value) if isinstance(value, str) else value
