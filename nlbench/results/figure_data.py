"""The learning curves and transition matrices that belong to some rows, and to no older ones."""

import numpy as np
import pandas as pd

from nlbench.results.result_set import CURVE_KEY, ResultSet


def select_curves(rows: pd.DataFrame, results: ResultSet) -> pd.DataFrame:
    if results.curves.empty:
        return results.curves
    good = rows.loc[rows.status == "ok", [*CURVE_KEY, "method_label"]].drop_duplicates()
    curves = good.merge(results.curves, on=CURVE_KEY)
    return curves.assign(method=curves.pop("method_label"))


def compute_mean_transitions(
    rows: pd.DataFrame, results: ResultSet
) -> dict[str, dict[str, np.ndarray]]:
    """By dataset and noise, averaged over seeds, wherever some labels are known to be wrong."""
    logged = {entry["labels_hash"]: entry["realised"] for entry in results.parse_log("noise")}
    noisy = rows[(rows.noise_rate > 0) & rows.labels_hash.isin(logged)]
    realised: dict[str, dict[str, np.ndarray]] = {}
    for (dataset, noise), hashes in noisy.groupby(["dataset", "noise"], sort=False).labels_hash:
        mean = np.mean([logged[each] for each in hashes.unique()], axis=0)
        realised.setdefault(dataset, {})[noise] = mean
    return realised


def get_class_names(rows: pd.DataFrame, results: ResultSet) -> dict[str, list[str]]:
    logged = {entry["data_hash"]: entry["classes"] for entry in results.parse_log("classes")}
    pairs = set(zip(rows.dataset, rows.data_hash, strict=True))
    return {dataset: logged[data] for dataset, data in pairs if data in logged}
