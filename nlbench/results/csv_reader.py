"""Reads result rows from a CSV file, nlbench's own or another program's."""

from pathlib import Path

import pandas as pd

from nlbench.errors import UsageError
from nlbench.readers.formulas import FORMULA
from nlbench.readers.table import Table
from nlbench.results.columns import COLUMNS, KEY, TEXT_COLUMNS, conform_columns
from nlbench.results.truncation import validate_last_row

REQUIRED_COLUMNS = ("dataset", "noise", "seed", "method", "accuracy")
# Another program's `epochs` may hold anything.
FOREIGN_COLUMNS = COLUMNS.keys() - {"epochs"}
ACCURACY_COLUMNS = ("accuracy", "accuracy_early_stopped", "validation_accuracy")


def read_rows(path: Path, is_own: bool = False) -> pd.DataFrame:
    """Set `is_own` for a file known to be nlbench's, whose header may be truncated."""
    table = Table(path)
    has_own_columns = "setup_hash" in table.columns
    if table.delimiter:
        validate_last_row(path, table.delimiter, is_foreign=not (has_own_columns or is_own))
    columns = {
        name if has_own_columns else name.lower().replace(" ", "_"): name for name in table.columns
    }
    if missing := [name for name in REQUIRED_COLUMNS if name not in columns]:
        raise UsageError(
            f"{path} has no column {', '.join(missing)}; it needs {', '.join(REQUIRED_COLUMNS)}"
        )
    if len(columns) < len(table.columns):
        raise UsageError(f"{path} has two columns whose names differ only in case")
    # nlbench's own files hold any evaluation's metrics. A column of words is a person's notes.
    rows = pd.DataFrame(
        {
            name: remove_legacy_escapes(pd.Series(table.read_texts(given)))
            if name in TEXT_COLUMNS
            else table.read_numbers(given)
            for name, given in columns.items()
            if name in (COLUMNS if has_own_columns else FOREIGN_COLUMNS)
            or (has_own_columns and table.summarize_non_numeric(given)[0] < 1)
        }
    )
    for name in ("dataset", "noise", "method"):
        if (rows[name] == "").any():
            raise UsageError(f"{path}: a row has no {name}")
    if (invalid := table.read_texts(columns["seed"])[rows.seed % 1 != 0]).size:
        raise UsageError(f"{path}: the seed '{invalid[0]}' is not a whole number")
    rows = conform_columns(rows)
    rows["status"] = rows.status.str.lower()
    if unknown := set(rows.status) - {"ok", "failed", "skipped"}:
        raise UsageError(f"{path}: status must be ok, failed or skipped, not '{min(unknown)}'")
    for name in ACCURACY_COLUMNS:
        rows[name] = convert_to_fractions(rows[name], path)
    empty = (rows.status == "ok") & (rows.metric == "accuracy") & rows.accuracy.isna()
    rows.loc[empty, ["status", "reason"]] = "failed", "no accuracy given"
    validate_no_conflicts(rows, str(path))
    return rows


def remove_legacy_escapes(texts: pd.Series) -> pd.Series:
    """nlbench 0.1.0 also escaped texts that are no formulas, such as -x and 'x."""
    return texts.replace(f"^'(?=[-+@'])(?!{FORMULA.pattern})", "", regex=True)


def convert_to_fractions(values: pd.Series, path: Path) -> pd.Series:
    low, high = values.min(), values.max()
    if low < 0 or high > 100:
        raise UsageError(f"{path}: {values.name} runs from {low:g} to {high:g}, not from 0 to 1")
    if low <= 1 < high:
        raise UsageError(
            f"{path}: {values.name} mixes percentages ({high:g}) and fractions ({low:g}); "
            "give them all from 0 to 1, or each with a % sign"
        )
    return values / 100 if high > 1 else values


def validate_no_conflicts(rows: pd.DataFrame, source: str) -> None:
    """Rows with no time of recording cannot say which of two different figures is the newer."""
    undated = rows[rows.recorded == ""].drop_duplicates([*KEY, "accuracy"])
    if (duplicates := undated[undated.duplicated(KEY)]).size:
        row = duplicates.iloc[0]
        raise UsageError(
            f"{source}: {row.method} has two different accuracies for {row.dataset}, "
            f"{row.noise}, seed {row.seed}"
        )
