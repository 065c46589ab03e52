"""A method tuned with different numbers of trials is ranked once for each number."""

import pandas as pd

from nlbench.results.columns import KEY

ROW_KEY = [*KEY, "trial_count"]


def add_trial_counts(rows: pd.DataFrame) -> pd.DataFrame:
    """`trials` is empty without `--tune`, which gives the same row as a single trial."""
    return rows.assign(trial_count=rows.trials.fillna(1).astype(int))


def label_variants(rows: pd.DataFrame) -> pd.Series:
    """Each row's method, followed by its trial count where the name alone would be ambiguous."""
    counts = add_trial_counts(rows).trial_count.where(rows.status != "missing")
    by_method = counts.groupby(rows.method)
    counts = counts.fillna(by_method.transform("min"))
    is_ambiguous = (counts > 1) & (by_method.transform("nunique") > 1)
    suffixes = counts.map(" ({:.0f} trials)".format).where(is_ambiguous, "").astype(str)
    return rows.method + suffixes
