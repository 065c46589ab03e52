"""Converts what format 1 stored to format 2, in memory. Rows keep their hashes."""

from dataclasses import replace

from nlbench.results.columns import conform_columns
from nlbench.results.result_set import ResultSet

FORMAT_1_FILES = ("curves.csv", "noise.jsonl", "tuning.jsonl")
"""Format 2 has no files of these names."""
# Format 1 stored no declarations: these metrics had these labels in every evaluation.
FORMAT_1_LABELS = {
    "balanced_accuracy": "balanced",
    "map": "mAP",
    "average_precision": "AP",
    "auroc": "AUROC",
}


def migrate_format_1(results: ResultSet) -> ResultSet:
    untuned = {entry["fingerprint"]: entry["untuned"] for entry in results.parse_log("tuning")}
    rows = conform_columns(results.rows)
    linked = rows.untuned_fingerprint.mask(
        rows.fingerprint.isin(untuned), rows.fingerprint.replace(untuned)
    )
    logs = {name: lines for name, lines in results.logs.items() if name != "tuning"}
    migrated = replace(results, rows=rows.assign(untuned_fingerprint=linked), logs=logs)
    for evaluation, group in rows.groupby("evaluation", sort=False):
        metrics = {
            name: {
                "label": label,
                "unit": "%",
                "higher_is_better": True,
                "mean_over": "classes" if name == "balanced_accuracy" else None,
            }
            for name, label in FORMAT_1_LABELS.items()
            if name in group and group[name].notna().any()
        }
        if metrics:
            migrated.add_log_entry("metrics", {"evaluation": evaluation, "metrics": metrics})
    return migrated
