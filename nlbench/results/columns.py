"""The columns of results.csv. docs/results.md describes each."""

from dataclasses import dataclass
from math import nan

import pandas as pd

from nlbench.ranking.leaderboard import CELL
from nlbench.specs import DEFAULT_EVALUATION

KEY = [*CELL, "seed", "method", "evaluation"]


@dataclass(frozen=True, kw_only=True)
class ResultRow:
    """In the file's order, each with the value of an empty cell. Other metrics follow these."""

    dataset: str = ""
    backbone: str = ""
    recipe: str = ""
    noise: str = ""
    seed: int = 0
    method: str = ""
    evaluation: str = DEFAULT_EVALUATION
    status: str = "ok"
    reason: str = ""
    accuracy: float = nan
    accuracy_early_stopped: float = nan
    validation_accuracy: float = nan
    noise_rate: float = nan
    labels_hash: str = ""
    fingerprint: str = ""
    privileges: str = ""
    seconds: float = nan
    trials: float = nan
    tuned: str = ""
    rank_by: str = "last"
    metric: str = "accuracy"
    direction: str = "max"
    reference: float = nan
    reference_name: str = ""
    data_hash: str = ""
    setup_hash: str = ""
    environment: str = ""
    note: str = ""
    traceback: str = ""
    recorded: str = ""
    epochs: float = nan
    method_recipe: str = ""
    untuned_fingerprint: str = ""
    outcomes_hash: str = ""


COLUMNS = frozendict(vars(ResultRow()))
TEXT_COLUMNS = [name for name, empty in COLUMNS.items() if isinstance(empty, str)]


def conform_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with every column, in order and of its type."""
    rows = rows.reindex(columns=[*COLUMNS, *sorted(set(rows.columns) - set(COLUMNS))])
    for name in TEXT_COLUMNS:
        rows[name] = rows[name].astype(object).fillna("").replace("", COLUMNS[name]).astype(str)
    numbers = {name: float for name in rows if name not in TEXT_COLUMNS}
    return rows.astype(numbers | {"seed": int}).reset_index(drop=True)
