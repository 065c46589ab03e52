"""Leaderboards of simulated per-sample outcomes."""

import base64

import numpy as np
import pandas as pd

from nlbench.commands.report import rank_results
from nlbench.results.result_set import ResultSet
from nlbench.results.selection import View

BALANCED = {"label": "balanced", "unit": "%", "mean_over": "classes"}


def encode_outcomes(correct):
    return base64.b64encode(np.packbits(correct).tobytes()).decode()


def create_results(outcomes, early_stopped=None, labels=None, groups=None, **columns):
    """`outcomes` has each method's booleans (seeds, samples). A seed of None is a failed run."""
    results, tables, data_hash = ResultSet(), [], columns.pop("data_hash", "data")
    sample_count = len(next(iter(outcomes.values()))[0])
    labels = np.zeros(sample_count, int) if labels is None else labels
    test_set = {"labels": labels.tolist(), "groups": None if groups is None else groups.tolist()}
    results.add_log_entry("test_sets", {"data_hash": data_hash, **test_set})
    results.add_log_entry("metrics", {"evaluation": "test", "metrics": {"balanced": BALANCED}})
    for method, runs in outcomes.items():
        for seed, last in enumerate(runs):
            row = {"method": method, "seed": seed, "status": "failed"}
            if last is not None:
                early = (early_stopped or {}).get(method, runs)[seed]
                row |= {
                    "status": "ok",
                    "accuracy": last.mean(),
                    "accuracy_early_stopped": early.mean(),
                    "balanced": np.mean([last[labels == c].mean() for c in np.unique(labels)]),
                    "outcomes_hash": f"{method}/{seed}/{data_hash}/{columns.get('noise')}",
                }
                line = {"last": encode_outcomes(last), "early_stopped": encode_outcomes(early)}
                results.add_log_entry("outcomes", {"outcomes_hash": row["outcomes_hash"], **line})
            tables.append(row)
    defaults = {"dataset": data_hash, "noise": "n", "data_hash": data_hash, "setup_hash": "s"}
    results.rows = pd.DataFrame(tables).assign(**defaults | columns)
    return results


def rank(results, **view):
    return rank_results(results, None, View(**view)).leaderboard


def simulate_outcomes(rng, accuracies, seed_count, sample_count, persistence=0.5):
    """Each method repeats a fraction `persistence` of its own outcomes on every seed."""
    shape = (seed_count, sample_count)
    return {
        method: np.where(
            rng.random(shape) < persistence,
            rng.random(sample_count) < accuracy,
            rng.random(shape) < accuracy,
        )
        for method, accuracy in accuracies.items()
    }
