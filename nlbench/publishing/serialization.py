"""The machine-readable outputs: leaderboard.json and comparisons.csv."""

import pandas as pd
from pydantic import TypeAdapter

from nlbench.ranking.leaderboard import CELL, Leaderboard

COMPARISON_COLUMNS = (
    "method_a",
    "method_b",
    "difference",
    "p",
    "p_holm",
    "margin",
    "pairs",
    "p_seeds_only",
    "sample_error",
)


def render_json(board: Leaderboard) -> str:
    return TypeAdapter(Leaderboard).dump_json(board, indent=1).decode() + "\n"


def tabulate_comparisons(board: Leaderboard) -> pd.DataFrame:
    rows = [
        {
            **(ranking.cell or {}),
            "evaluation": ranking.evaluation,
            "metric": ranking.metric,
            "test": ranking.test,
        }
        | vars(comparison)
        for ranking in board.rankings
        for comparison in ranking.comparisons
    ]
    return pd.DataFrame(rows, columns=[*CELL, "evaluation", "metric", *COMPARISON_COLUMNS, "test"])
