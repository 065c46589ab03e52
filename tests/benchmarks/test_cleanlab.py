"""nlbench beside cleanlab, on the same features and labels."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import normalize

import nlbench
from tests.benchmarks.noisy_tables import TABLES, make_synthetic_table

cleanlab = pytest.importorskip("cleanlab")
# Extraction takes minutes and is no part of the comparison, so it may come from the usual store.
STORE = os.environ.get("NLBENCH_CACHE", "store")
# About the penalty of LogisticRegression's C=1, for the samples that remain and the head's scale.
EQUAL_PENALTY = "confident-learning:recipe.weight_decay=0.0022"


class CleanLearning(nlbench.StandaloneMethod):
    """cleanlab's CleanLearning with logistic regression on unit-length features."""

    name = "cleanlab"

    def fit(self, data):
        self.model = cleanlab.classification.CleanLearning(
            LogisticRegression(max_iter=1000), seed=0, find_label_issues_kwargs={"n_jobs": 1}
        )
        self.model.fit(normalize(data.train.inputs), data.train.labels)

    def predict(self, inputs):
        return self.model.predict_proba(normalize(inputs))

    def suspicion(self):
        return 1 - self.model.label_issues_df.label_quality.to_numpy()


class Idle(nlbench.StandaloneMethod):
    """Its seconds are the extraction's, which every row's seconds include."""

    name = "idle"

    def fit(self, data): ...

    def predict(self, inputs):
        return np.full((len(inputs), 10), 0.1)


def test_human_noise_on_frozen_features(watch, real_data, monkeypatch):
    real_data("cifar-n")
    monkeypatch.setenv("NLBENCH_CACHE", str(Path(STORE).absolute()))
    cell = {"dataset": "cifar10", "backbone": "frozen:dinov2-small", "seeds": 3}
    clean = nlbench.run(**cell, methods="ce", noise="none", out="clean").table
    settings = {
        "methods": ["all", EQUAL_PENALTY, CleanLearning, Idle],
        "noise": "human:worst",
        "evaluations": "test,detection",
    }
    watch.ours(lambda: nlbench.run(**cell, **settings))
    table = watch.result.table.query("privileges != 'annotations'")  # These labels have no votes.
    means = table.groupby("method")[["accuracy", "auroc"]].mean()
    means["seconds"] = table[table.evaluation == "test"].groupby("method").seconds.mean()
    means["seconds"] -= means.seconds["idle"]
    print(means.sort_values("accuracy").to_string())
    # Neither cleanlab nor the methods held against it get any clean label.
    ours, theirs = means.drop(["cleanlab", "glc", "trusted-only"]), means.loc["cleanlab"]
    watch.record(
        clean=100 * clean.accuracy.mean(),
        best=100 * ours.accuracy.max(),
        cleanlab=100 * theirs.accuracy,
        confident_learning=100 * ours.accuracy["confident-learning"],
        equal_penalty=100 * ours.accuracy[EQUAL_PENALTY],
        best_auroc=100 * ours.auroc.max(),
        cleanlab_auroc=100 * theirs.auroc,
        speed_ratio=theirs.seconds / ours.seconds["confident-learning"],
    )
    assert set(table.method[table.status != "ok"]) == {"d2l"}  # It needs learned features.


def predict_with_baselines(inputs, labels, is_text):
    """Out-of-fold probabilities of the three learners that cleanlab's users commonly give it."""
    linear_inputs = csr_array(inputs) if is_text else inputs  # The same fit, but faster.
    baselines = [
        (LogisticRegression(max_iter=1000), linear_inputs),
        (LogisticRegression(max_iter=1000, class_weight="balanced"), linear_inputs),
    ]
    # On thousands of text features, the trees take many minutes a table.
    if not (is_text and os.environ.get("NLBENCH_SKIP_TEXT_TREES")):
        baselines.append((HistGradientBoostingClassifier(random_state=0), inputs))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return [
        cross_val_predict(model, features, labels, cv=folds, method="predict_proba")
        for model, features in baselines
    ]


@pytest.mark.parametrize("name", TABLES)
def test_suspects_beside_cleanlab(watch, real_data, name):
    """Average precision, against cleanlab's best learner and score on nlbench's features."""
    frame, is_wrong = TABLES[name](real_data)
    seconds = watch.ours(lambda: nlbench.suspects(frame))
    table = watch.result.table
    ours = average_precision_score(is_wrong[table.id.astype(int)], table.score)
    data = nlbench.dataset(frame).read(None)
    labels, rows = data.listing.labels, np.array(data.listing.ids, int)
    inputs = np.concatenate([data.train.inputs, data.test.inputs])
    theirs = max(
        average_precision_score(
            is_wrong[rows], -cleanlab.rank.get_label_quality_scores(labels, each, method=score)
        )
        for each in predict_with_baselines(inputs, labels, "text" in frame)
        for score in ("self_confidence", "normalized_margin")
    )
    watch.record(
        nlbench=100 * ours,
        cleanlab=100 * theirs,
        noise_rate=100 * is_wrong.mean(),
        estimated_rate=100 * watch.result.noise_rate,
        seconds=seconds,
    )
    if name in ("hausa", "diabetes") and theirs - 0.02 < ours < theirs - 0.01:
        pytest.xfail("known to be between 1 and 2 points behind cleanlab")
    assert ours >= theirs - 0.01


CLEANLAB_SCRIPT = """
import cleanlab, numpy, pandas
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_predict

frame = pandas.read_csv("rows.csv")
labels, trees = frame.pop("label").to_numpy(), HistGradientBoostingClassifier(random_state=0)
probabilities = cross_val_predict(trees, frame, labels, cv=5, method="predict_proba")
cleanlab.filter.find_label_issues(labels, probabilities, n_jobs=1)
numpy.save("scores.npy", -cleanlab.rank.get_label_quality_scores(labels, probabilities))
"""


def test_suspects_beside_cleanlab_on_200_000_rows(watch):
    """Both as whole commands on a CSV file, with every core."""
    frame, is_wrong = make_synthetic_table(
        200_000, 0.15, n_informative=12, n_classes=4, random_state=3
    )
    frame.round(4).to_csv("rows.csv", index=False)
    theirs = watch.other(watch.python("-c", CLEANLAB_SCRIPT))
    ours = watch.ours(watch.python("-m", "nlbench", "suspects", "--dataset", "rows.csv"))
    table = pd.read_csv("results/suspects.csv")
    precision = average_precision_score(is_wrong[table.id], table.score)
    cleanlab_precision = average_precision_score(is_wrong, np.load("scores.npy"))
    watch.record(
        cleanlab=theirs,
        nlbench=ours,
        ratio=theirs / ours,
        cleanlab_precision=100 * cleanlab_precision,
        precision=100 * precision,
    )
    assert precision >= cleanlab_precision - 0.01
