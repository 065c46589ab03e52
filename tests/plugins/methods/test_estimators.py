"""The methods that estimate properties of the noise: NLD, IR, D2L and confident learning."""

from math import exp, log

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import nlbench
from nlbench.testing.problems import MethodFitter, Problem
from nlbench_plugins.methods._logistic import fit_logistic
from nlbench_plugins.methods.confident_learning import (
    compute_class_weights,
    find_label_issues,
    round_preserving_row_sums,
)
from nlbench_plugins.methods.d2l import estimate_local_dimensions, is_turning_point
from nlbench_plugins.methods.ir_shallow import (
    compute_flip_rates,
    compute_importance_weights,
    estimate_clean_priors,
)
from nlbench_plugins.methods.nld import project_onto_simplex
from tests.helpers import loss_of, method, quick, started


def test_projection_onto_the_simplex():
    rows = torch.tensor([[0.9, 0.5, -0.2], [0.2, 0.3, 0.5], [0.0, 0.1, 0.3]])
    expected = [[0.7, 0.3, 0], [0.2, 0.3, 0.5], [0.2, 0.3, 0.5]]
    assert project_onto_simplex(rows).numpy() == pytest.approx(np.array(expected), abs=1e-6)


def test_nld_learns_a_stochastic_matrix_near_the_true_one():
    problem = Problem((300, 300, 300), rate=0.3, epochs=10)
    (attempt := MethodFitter(method("nld"), problem)).fit()
    learned = np.array(attempt.method.notes()["transition"])
    assert learned.sum(1) == pytest.approx(1, abs=1e-3)
    assert learned == pytest.approx(0.15 + 0.55 * np.eye(3), abs=0.07)


def test_importance_weights_by_hand():
    posterior, positive = np.full((2, 1), 0.57), np.array([[True], [False]])
    weights = compute_importance_weights(posterior, positive, np.array([0.3]), np.array([0.05]))
    assert weights[:, 0] == pytest.approx([1.4035, 0.4651], abs=1e-4)
    assert compute_importance_weights(posterior, positive, np.zeros(1), np.zeros(1)).tolist() == [
        [1],
        [1],
    ]
    assert not compute_importance_weights(
        np.array([[0.0], [0.9]]), positive, np.array([0.3]), np.array([0.05])
    ).any()


def test_flip_rates_and_priors():
    positive_rate, negative_rate = compute_flip_rates(0.1 + 0.5 * np.eye(5), np.full(5, 0.2))
    assert (positive_rate, negative_rate) == (pytest.approx([0.4] * 5), pytest.approx([0.1] * 5))
    transition = np.array([[0.7, 0.3], [0.1, 0.9]])
    assert estimate_clean_priors(transition, np.array([0.22, 0.78])) == pytest.approx([0.2, 0.8])
    with pytest.raises(nlbench.Unsupported, match="better than chance"):
        compute_flip_rates(np.full((2, 2), 0.5), np.full(2, 0.5))


def test_the_joint_solver_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    inputs, weights = rng.normal(size=(200, 4)), rng.uniform(0, 2, (200, 3))
    targets = inputs[:, :3] + rng.normal(size=(200, 3)) > 0.5
    slopes, biases = fit_logistic(inputs, targets, weights, c=0.5)
    for column in range(3):
        model = LogisticRegression(alpha=1 / 0.5, tol=1e-8).fit(
            inputs, targets[:, column], weights[:, column]
        )
        assert [*slopes[:, column], biases[column]] == pytest.approx(
            [*model.coef_[0], *model.intercept_], abs=5e-3
        )


def test_local_dimension_by_hand_and_at_any_scale():
    points = torch.tensor([[0.0], [1], [2], [4], [50]])
    assert estimate_local_dimensions(points, 3)[0].item() == pytest.approx(3 / log(8))
    assert torch.allclose(
        estimate_local_dimensions(points * 100, 3), estimate_local_dimensions(points, 3)
    )


def test_turning_point_needs_a_rise_of_two_standard_deviations():
    assert [is_turning_point([5, 9, 11, last], 2) for last in (11.9, 12.1)] == [False, True]
    assert not is_turning_point([7.0] * 9, 5)
    assert not is_turning_point([1, 9], 2)


def test_d2l_rolls_back_once_and_then_bootstraps(monkeypatch):
    d2l, weights = started("d2l:warmup=0:window=2", Problem(epochs=10)), []
    dimensions = iter([4, 4, 8, 20])
    monkeypatch.setattr(d2l, "estimate_dimension", lambda: next(dimensions))
    for epoch in range(4):
        d2l.run.epoch = epoch
        d2l.before_epoch()
        d2l.run.network.head.bias.data.fill_(epoch)
        d2l.after_epoch()
        weights.append(d2l.run.network.head.bias[0].item())
    assert (weights, d2l.notes()) == ([0, 1, 1, 3], {"turning_epoch": 3})
    assert d2l.beta == pytest.approx(exp(-0.4 * 5))


def test_d2l_lr_decay_divides_the_scheduled_learning_rate():
    (fitter := MethodFitter(method("d2l:lr_decay=0.5"), Problem(epochs=1))).fit()
    run = fitter.method.run  # The last of its four steps has the index 3.
    expected = run.recipe.compute_learning_rate(3 / 4) / (1 + 0.5 * 3)
    assert run.optimisers[0].param_groups[0]["lr"] == pytest.approx(expected)


def test_d2l_is_skipped_where_it_could_only_repeat_ce():
    table = quick(methods="d2l,gce", backbone="linear").table.set_index("method")
    assert table.status.to_dict() == {"ce": "ok", "d2l": "skipped", "gce": "ok"}
    assert "learns none" in table.reason["d2l"]


@pytest.mark.parametrize("rule", ["by-count", "confident"])
def test_true_probabilities_flag_exactly_the_wrong_labels(rule):
    truth, labels = np.array([0, 0, 1, 1, 2, 2]), np.array([0, 1, 1, 1, 2, 0])
    assert find_label_issues(np.eye(3)[truth], labels, rule).tolist() == (truth != labels).tolist()


@given(st.integers(0, 10**6), st.sampled_from([2, 3, 10]))
def test_confident_learning_flags_what_cleanlab_flags(seed, classes):
    cleanlab = pytest.importorskip("cleanlab.filter")
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.full(classes, 0.5), 400)
    labels = nlbench.draw(0.7 * probabilities + 0.3 / classes, rng)
    expected = cleanlab.find_label_issues(
        labels, probabilities, filter_by="confident_learning", n_jobs=1
    )
    assert find_label_issues(probabilities, labels, "confident").tolist() == expected.tolist()
    expected = cleanlab.find_label_issues(labels, probabilities, n_jobs=1)
    # cleanlab breaks ties between equal remainders in another order.
    assert (find_label_issues(probabilities, labels, "by-count") == expected).mean() > 0.97


def test_rounding_gives_the_largest_remainders_the_missing_counts():
    values = np.array([[1.3, 0.4, 0.3], [2.6, 0.7, 0.7], [0, 0, 0]])
    assert round_preserving_row_sums(values).tolist() == [[1, 1, 0], [2, 1, 1], [0, 0, 0]]


def test_class_weights_restore_the_true_class_sizes():
    truth, labels = np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 0, 1, 1, 1])
    assert compute_class_weights(np.eye(3)[truth], labels) == pytest.approx([4 / 3, 1, 1])


def test_confident_learning_scales_the_class_weights_to_mean_one():
    plugin = method("confident-learning")
    plugin.run, plugin.class_weights = started("ce", Problem(rate=0)).run, np.array([1, 2, 3])
    plugin.start()
    loss, _ = loss_of(plugin, [[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]], [0, 2])
    assert loss.item() == pytest.approx(-(0.5 * log(0.5) + 1.5 * log(0.8)) / 2)
