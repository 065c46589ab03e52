"""Verdicts compare like with like, and say what a tie means."""

import numpy as np
import pytest

import nlbench
from nlbench.ranking.builder import build_leaderboard
from nlbench.results.csv_writer import format_csv
from tests.helpers import rows, write
from tests.ranking.outcome_tables import create_results, rank, simulate_outcomes

JITTER = np.array([0, 0.002, -0.002, 0.001, -0.001])


def create_rows(means, privileges, **columns):
    table = rows(
        {name: mean + np.roll(JITTER, index) for index, (name, mean) in enumerate(means.items())},
        **columns,
    )
    return table.assign(
        privileges=[privileges.get(name, privileges.get("others", "")) for name in table.method]
    )


MEANS = {"glc": 0.95, "forward": 0.9201, "elr": 0.92, "coteaching": 0.91, "ce": 0.8}
PRIVILEGES = {
    "glc": "pretrained trusted-subset",
    "forward": "pretrained transition-matrix",
    "coteaching": "estimated-noise-rate pretrained",
    "others": "pretrained",
}


def test_the_verdict_leads_with_the_best_method_that_had_noisy_labels_alone():
    verdict = build_leaderboard(create_rows(MEANS, PRIVILEGES)).rankings[0].verdict
    assert verdict.startswith(
        "With noisy labels alone, elr has the best mean; every other such method is separated from "
        "the best. Of the methods with privileges, compared with elr: glc, given some clean "
        "labels, is better; forward, given the true transition matrix, has a better mean, but not "
        "significantly."
    )


def test_pretraining_is_an_advantage_only_if_another_method_lacks_it():
    table = create_rows({"features": 0.9, "ce": 0.8}, {"features": "pretrained"})
    assert (
        "features, given pretrained weights, is better"
        in build_leaderboard(table).rankings[0].verdict
    )


@pytest.mark.parametrize(
    ("privileges", "expected"),
    [
        ("none", ["elr", "coteaching", "ce"]),
        ("Transition_Matrix,noise-rate", ["forward", "elr", "coteaching", "ce"]),
    ],
)
def test_a_report_filters_by_privileges_and_ranks_again(privileges, expected, cli):
    path = write("rows.csv", format_csv(create_rows(MEANS, PRIVILEGES)))
    standings = nlbench.report(path, privileges=privileges).leaderboard.rankings[0].standings
    assert [(each.rank, each.method) for each in standings] == list(enumerate(expected, 1))
    assert "glc" not in cli("report", path, "--privileges", privileges)[1]
    assert "did you mean 'noise-rate'" in cli("report", path, "--privileges", "noise-rat")[2]


@pytest.mark.parametrize("rank_by", ["last", "early-stopped"])
@pytest.mark.parametrize(
    ("early_accuracy", "relation"),
    [(0.7, "beats"), (0.895, "is not significantly better than"), (0.98, "is worse than")],
)
def test_the_verdict_compares_the_winner_with_the_early_stopped_baseline(
    rank_by, early_accuracy, relation
):
    rng = np.random.default_rng(0)
    outcomes = simulate_outcomes(rng, {"a": 0.9, "ce": 0.6}, 5, 1000)
    early_stopped = simulate_outcomes(rng, {"ce": early_accuracy}, 5, 1000)
    board = rank(
        create_results(outcomes, early_stopped)
        | create_results(outcomes, early_stopped, noise="other"),
        rank_by=rank_by,
    )
    for ranking in (*board.rankings, *board.overall):
        if ranking.standings[0].method == "a":
            assert f"a {relation} early-stopped ce." in ranking.verdict
        else:
            assert ranking.verdict.startswith("ce has the best mean")


def test_a_tie_and_a_method_too_variable_to_tell_have_different_marks():
    accuracies = {
        "best": 0.9 + JITTER,
        "tied": 0.8995 - JITTER,
        "behind": 0.88 + JITTER / 2,
        "erratic": [0.99, 0.98, 0.5, 0.97, 0.6],
    }
    text = str(nlbench.report(write("rows.csv", format_csv(rows(accuracies)))).leaderboard)
    marks = [line.split("|")[1].strip() for line in text.splitlines() if "±" in line]
    assert marks == ["1\\*", "2\\*", "3", "4?"]
    assert "best has the best mean; tied is tied with it; erratic is too variable to tell." in text


def test_a_tie_says_what_could_have_been_missed_and_what_would_settle_it():
    rng = np.random.default_rng(0)
    persistent = simulate_outcomes(rng, {"a": 0.9, "b": 0.9}, 5, 1000, persistence=1)
    [ranking] = rank(create_results(persistent)).rankings
    d = persistent["a"][0].astype(float) - persistent["b"][0]
    bound = np.ceil(1000 * (abs(d.mean()) + 1.9623 * d.std(ddof=1) / np.sqrt(1000))) / 10
    assert (
        f"up to {bound} points could have been missed; only more test data would settle it"
        in ranking.verdict
    )

    erratic = rng.random((3, 10_000)) < [[0.95], [0.7], [0.9]]
    [ranking] = rank(create_results({"a": erratic, "b": rng.random((3, 10_000)) < 0.8})).rankings
    assert "could have been missed; more seeds may settle it" in ranking.verdict


def test_a_tuned_baseline_is_the_one_compared_with():
    means = {"ce": 0.5, "ce (8 trials)": 0.9, "gce": 0.7}
    table = create_rows(means, {})
    board = build_leaderboard(table.assign(trials=np.where(table.method == "ce", 1, 8)))
    assert "Against ce (8 trials): gce and ce are worse." in board.rankings[0].verdict
