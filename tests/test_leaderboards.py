"""The results committed under leaderboards/ are whole, sane, and what their tables show."""

import json
import re

import pandas as pd
import pytest

import nlbench
from tests.helpers import ROOT

LEADERBOARDS = ROOT / "leaderboards"
PUBLISHED = sorted(path.parent.name for path in LEADERBOARDS.glob("*/results.csv"))
for_each_board = pytest.mark.parametrize("name", PUBLISHED)
# Given clean labels, these have nothing to drop or correct, and their loss is cross-entropy.
IDLE_WITHOUT_NOISE = {"coteaching", "forward"}

# Their versions have risen since the suites ran, which leaderboards/README.md must say.
OUTDATED_METHODS = set(
    re.findall(
        r"`([a-z][a-z-]*)`",
        (LEADERBOARDS / "README.md")
        .read_text("utf-8")
        .split("### Outdated rows")[1]
        .split("###")[0],
    )
)


def list_methods_to_train(suite, **settings):
    methods = nlbench.dry_run(suite, **settings).methods
    return {name for method in methods for name in method.split("+")}


def read_text(path):
    return path.read_text(encoding="utf-8")


def read_results(name):
    return pd.read_csv(LEADERBOARDS / name / "results.csv")


@for_each_board
def test_the_table_is_what_report_makes_of_the_results(name):
    expected = read_text(LEADERBOARDS / name / "leaderboard.md")
    assert str(nlbench.report(LEADERBOARDS / name).leaderboard) == expected


@for_each_board
def test_every_row_of_the_suite_is_there_and_none_failed(name):
    table = read_results(name)
    assert len(table) == nlbench.dry_run(LEADERBOARDS / name / "suite.toml", out="elsewhere").rows
    assert set(table.status) <= {"ok", "skipped"}


@for_each_board
def test_no_method_is_at_chance_or_repeats_the_baseline(name):
    table = read_results(name).query("status == 'ok' and evaluation == 'test'")
    entries = map(json.loads, read_text(LEADERBOARDS / name / "classes.jsonl").splitlines())
    classes = {entry["data_hash"]: len(entry["classes"]) for entry in entries}
    assert (table.balanced_accuracy > 2 / table.data_hash.map(classes)).all()

    scores = table.pivot(index=["dataset", "noise", "seed"], columns="method", values="map")
    same = scores.drop(columns="ce").eq(scores.ce, axis=0).groupby(["dataset", "noise"]).all()
    repeats = {(noise, method) for (_, noise, method), equal in same.stack().items() if equal}
    assert repeats <= {("none", method) for method in IDLE_WITHOUT_NOISE}


def test_decode_errs_no_more_than_in_its_paper():
    table = read_results("decode-mnist").query("method == 'decode' and noise == 'uniform:0.4'")
    assert 100 * (1 - table.accuracy.mean()) <= 2.77


def test_the_index_says_which_suites_have_results():
    with_results, awaiting = read_text(LEADERBOARDS / "README.md").split("## Without results")
    for suite in (path.parent.name for path in LEADERBOARDS.glob("*/suite.toml")):
        assert f"[`{suite}`]" in (with_results if suite in PUBLISHED else awaiting)


def test_the_readme_shows_a_committed_table():
    lines = [line for line in read_text(ROOT / "README.md").splitlines() if "±" in line]
    assert lines
    assert "\n".join(lines) in read_text(LEADERBOARDS / "decode-mnist/leaderboard.md")


def test_a_rerun_of_digits_would_train_only_the_outdated_methods():
    """Format 1's rows pair with today's through equivalents.jsonl."""
    assert list_methods_to_train(LEADERBOARDS / "digits/suite.toml", seeds=1) == OUTDATED_METHODS


@pytest.mark.slow
@for_each_board
def test_a_rerun_would_train_only_outdated_methods(name, real_data):
    """This fails once the version of a plugin in the suite rises: run the suite again."""
    real_data("cifar-n")
    assert list_methods_to_train(LEADERBOARDS / name / "suite.toml") <= OUTDATED_METHODS
