"""The test that counts the variance of the test samples as well as of the seeds."""

import numpy as np
import pandas as pd
import pytest
from pydantic import Field
from scipy import stats

import nlbench
from nlbench.ranking.outcomes import Sampling
from nlbench.ranking.statistics import (
    MeanEstimates,
    compute_paired_p_values,
    estimate_sample_variances,
)
from tests.helpers import quick
from tests.ranking.outcome_tables import create_results, rank, simulate_outcomes


def apply_formula(d):
    """The variance and degrees of freedom of the mean of d (seeds, samples), written out."""
    seeds, samples = d.shape
    v_seeds = d.mean(1).var(ddof=1) / seeds
    residuals = d - d.mean(1, keepdims=True) - d.mean(0) + d.mean()
    r = (residuals**2).sum() / ((seeds - 1) * (samples - 1))
    v_samples = max(0, d.mean(0).var(ddof=1) - r / seeds) / samples
    variance = v_seeds + v_samples
    return variance, variance**2 / (v_seeds**2 / (seeds - 1) + v_samples**2 / (samples - 1))


def compute_margin_and_p(d):
    variance, freedom = apply_formula(d)
    error = np.sqrt(variance)
    return stats.t.ppf(0.975, freedom) * error, 2 * stats.t.sf(abs(d.mean()) / error, freedom)


def subtract(outcomes, comparison):
    return outcomes[comparison.method_a].astype(float) - outcomes[comparison.method_b]


@pytest.mark.parametrize("persistence", [0, 0.5, 1])
def test_intervals_and_p_values_follow_the_formula(persistence):
    accuracies = {"a": 0.8, "b": 0.77, "ce": 0.7}
    outcomes = simulate_outcomes(np.random.default_rng(0), accuracies, 4, 501, persistence)
    [ranking] = rank(create_results(outcomes)).rankings
    assert ranking.test == "seeds-and-samples"
    for standing in ranking.standings:
        expected = compute_margin_and_p(outcomes[standing.method].astype(float))[0]
        assert standing.score.margin == pytest.approx(expected, rel=1e-4)
    for each in ranking.comparisons:
        d = subtract(outcomes, each)
        assert (each.margin, each.p) == pytest.approx(compute_margin_and_p(d), rel=1e-3)
        if persistence < 1:
            assert each.p_seeds_only == pytest.approx(stats.ttest_1samp(d.mean(1), 0).pvalue)


def test_a_pair_uses_the_seeds_that_both_methods_have():
    outcomes = simulate_outcomes(np.random.default_rng(1), {"a": 0.9, "b": 0.8, "c": 0.7}, 5, 300)
    partial = outcomes | {"b": [*outcomes["b"][:3], None, outcomes["b"][4]]}
    for each in rank(create_results(partial)).rankings[0].comparisons:
        d = subtract(outcomes, each)
        d = d[[0, 1, 2, 4]] if "b" in (each.method_a, each.method_b) else d
        assert (each.margin, each.p) == pytest.approx(compute_margin_and_p(d), rel=1e-3)


@pytest.mark.parametrize("metric", ["accuracy", "balanced"])
def test_the_standard_error_matches_a_two_way_bootstrap(metric):
    """The bootstrap draws seeds and samples. It counts their interaction three times, which is
    negligible here, because outcomes mostly repeat on every seed."""
    rng, labels = np.random.default_rng(2), np.repeat([0, 1, 2], [1500, 400, 100])
    outcomes = simulate_outcomes(rng, {"a": 0.8, "b": 0.7}, 30, len(labels), persistence=0.95)
    outcomes["a"] &= rng.random((30, len(labels))) > rng.uniform(0, 0.2, (30, 1))
    [comparison] = (
        rank(create_results(outcomes, labels=labels), rank_by=metric).rankings[0].comparisons
    )
    d, means = subtract(outcomes, comparison), []
    for _ in range(1500):
        samples = rng.integers(len(labels), size=len(labels))
        drawn = d[rng.integers(30, size=30)].mean(0)[samples]
        by_class = [drawn[labels[samples] == label].mean() for label in range(3)]
        means.append(drawn.mean() if metric == "accuracy" else np.mean(by_class))
    assert comparison.margin / 1.97 == pytest.approx(np.std(means), rel=0.06)


def test_duplicates_count_as_one_sample():
    outcomes = simulate_outcomes(np.random.default_rng(3), {"a": 0.8, "b": 0.75}, 3, 200)
    repeated = {method: np.repeat(each, 5, axis=1) for method, each in outcomes.items()}
    [comparison] = (
        rank(create_results(repeated, groups=np.arange(1000) // 5)).rankings[0].comparisons
    )
    expected = compute_margin_and_p(subtract(outcomes, comparison))
    assert (comparison.margin, comparison.p) == pytest.approx(expected, rel=1e-3)


def test_overall_averages_cells_of_one_test_set_sample_by_sample():
    rng = np.random.default_rng(4)
    first, second, other = (
        simulate_outcomes(rng, {"a": 0.8, "b": 0.78}, 4, count) for count in (400, 400, 300)
    )
    second["a"] = first["a"]
    same = create_results(first, noise="x") | create_results(
        second, data_hash="subset", dataset="data:train=9"
    )
    [comparison] = rank(same).overall[0].comparisons
    d = (subtract(first, comparison) + subtract(second, comparison)) / 2
    assert (comparison.margin, comparison.p) == pytest.approx(compute_margin_and_p(d), rel=1e-3)

    [comparison] = (
        rank(create_results(first) | create_results(other, data_hash="other"))
        .overall[0]
        .comparisons
    )
    halves = [subtract(each, comparison) / 2 for each in (first, other)]
    expected = sum(apply_formula(d)[0] - d.mean(1).var(ddof=1) / 4 for d in halves)
    assert comparison.sample_error**2 == pytest.approx(expected, rel=1e-3)


def simulate_p_values(rng, lead, seed_count, sample_count, pair_count):
    """Of independent pairs of methods, with and without the variance of the samples."""
    sampling, differences, variances = Sampling((0,) * sample_count, None), [], []
    for _ in range(pair_count):
        outcomes = simulate_outcomes(rng, {"a": 0.85 + lead, "b": 0.85}, seed_count, sample_count)
        correct = np.concatenate([*outcomes.values()]).astype(np.float32)
        scores, residuals = sampling.compute_residuals(correct)
        has_seed = np.ones((2, seed_count), bool)
        variances.append(
            estimate_sample_variances(residuals.reshape(2, seed_count, -1), has_seed)[0, 1]
        )
        differences.append(scores[:seed_count].astype(float) - scores[seed_count:])
    return [
        compute_paired_p_values(MeanEstimates.from_values(np.array(differences), *arguments))
        for arguments in ((np.array(variances), sample_count), ())
    ]


@pytest.mark.parametrize(
    ("seed_count", "sample_count"), [(3, 500), (10, 500), (5, 2000), (3, 10_000), (10, 10_000)]
)
def test_equal_methods_differ_significantly_in_about_five_percent_of_runs(seed_count, sample_count):
    p, p_seeds_only = simulate_p_values(np.random.default_rng(0), 0, seed_count, sample_count, 600)
    assert 0.025 < (p < 0.05).mean() < 0.08
    assert (p_seeds_only < 0.05).mean() > 0.08


def test_a_lead_of_two_points_on_ten_thousand_samples_is_found():
    p, _ = simulate_p_values(np.random.default_rng(0), 0.02, 5, 10_000, 100)
    assert (p < 0.05).mean() > 0.95


class Handicapped(nlbench.StandaloneMethod):
    """The nearest neighbour, made wrong on a random tenth of the inputs that `index` chooses."""

    name, version = "handicapped", 1
    index: int = Field()

    def fit(self, data):
        self.inputs, self.labels = (
            data.train.inputs.reshape(len(data.train), -1) / 255,
            data.train.labels,
        )

    def predict(self, inputs):
        x = inputs.reshape(len(inputs), -1) / 255
        nearest = ((self.inputs**2).sum(1) - 2 * x @ self.inputs.T).argmin(1)
        is_wrong = nlbench.stream("handicap", self.index).random(len(x)) < 0.1
        return np.eye(10)[(self.labels[nearest] + is_wrong) % 10]


def test_ten_equal_methods_are_seldom_separated():
    comparisons = quick(
        methods=[Handicapped(index=n) for n in range(10)], noise="none", seeds=5
    ).comparisons
    pairs = comparisons[(comparisons.method_a != "ce") & (comparisons.method_b != "ce")]
    assert len(pairs) == 45
    assert (pairs.p < 0.05).mean() <= 0.15
    assert (pairs.p_seeds_only < 0.05).mean() > 0.5
    assert pd.read_csv("results/comparisons.csv").test.unique().tolist() == ["seeds-and-samples"]


@pytest.mark.parametrize("fault", ["no outcomes", "outcomes of other scores"])
def test_one_row_without_usable_outcomes_makes_its_tables_say_seeds_alone(fault):
    rng = np.random.default_rng(5)
    first, second = (
        create_results(simulate_outcomes(rng, {"a": 0.8, "ce": 0.7}, 3, 200), noise=n) for n in "xy"
    )
    column, value = ("outcomes_hash", "") if fault == "no outcomes" else ("accuracy", 0.5)
    second.rows.loc[0, column] = value
    board = rank(first | second)
    assert [each.test for each in (*board.rankings, *board.overall)] == [
        "seeds-and-samples",
        "seeds",
        "seeds",
    ]
    assert [each.p for each in board.rankings[1].comparisons] == [
        each.p_seeds_only for each in board.rankings[1].comparisons
    ]
    assert str(board).count("; tested over seeds alone") == 2


def test_one_seed_has_the_binomial_interval_and_no_verdict():
    outcomes = {"a": [np.arange(400) < 360], "ce": [np.arange(400) < 200]}
    board = rank(create_results(outcomes))
    [ranking] = board.rankings
    assert ranking.standings[0].score.margin == pytest.approx(
        1.966 * np.sqrt(0.9 * 0.1 / 399), rel=1e-3
    )
    assert (ranking.comparisons[0].p, ranking.standings[0].not_separated) == (None, None)
    assert ranking.verdict.startswith("There is no verdict")
    assert "one seed, so the variance between seeds is not counted" in str(board)


def test_identical_outcomes_give_a_p_value_of_one():
    outcomes = simulate_outcomes(np.random.default_rng(6), {"a": 0.8}, 3, 777)
    [ranking] = rank(create_results(outcomes | {"b": outcomes["a"]})).rankings
    assert ranking.comparisons[0].p == 1
    assert "a and b have identical scores" in ranking.verdict


def test_transfer_counts_the_samples_of_its_own_test_set():
    evaluations = "transfer-svm:target=digits:target.holdout=5,detection"
    board = quick(methods="gce", seeds=2, evaluations=evaluations).leaderboard
    assert [ranking.test for ranking in board.rankings] == ["seeds-and-samples", "seeds"]
