from dataclasses import replace
from math import exp, log, sqrt

import numpy as np
import pytest
import torch

import nlbench
from nlbench.testing.problems import MethodFitter, Problem
from tests.helpers import loss_of, method, started


def build_decode(settings, centres):
    plugin = started(f"decode:centre_rate=0.1{settings}")
    plugin.first_step, plugin.centre_vectors = 0, torch.tensor(centres)
    plugin.is_absent = torch.zeros(plugin.centre_vectors.shape[:2], dtype=torch.bool)
    return plugin


@pytest.mark.parametrize(
    ("settings", "feature", "violation"),
    [
        ("", 3.0, 1),
        (":count=soft", 3.0, 2),
        ("", 1.5, 0),
        (":margin=1.5", 1.5, 1),
        (":margin=1.5:count=soft", 1.5, 0.5),
        (":margin=1.5:count=soft:own_class=true", 1.5, 2),
    ],
)
def test_violation_with_centres_at_0_and_4(settings, feature, violation):
    plugin = build_decode(settings, [[[0.0]], [[4.0]]])
    assert (
        plugin.compute_violation(torch.tensor([[feature]]), torch.tensor([0]))[0].item()
        == violation
    )


@pytest.mark.parametrize(
    ("settings", "weight"),
    [
        (":alpha=0", 1),
        (":alpha=2", exp(-2)),
        (":alpha=1:weights=hard", 1),
        (":alpha=2:weights=hard", 0.01),
    ],
)
def test_the_weight_scales_the_loss_and_the_centre_update(settings, weight):
    plugin = build_decode(settings, [[[0.0]], [[4.0]]])
    loss, _ = loss_of(plugin, [[0.25, 0.75]], [0], features=torch.tensor([[3.0]]))
    assert loss.item() == pytest.approx(weight * log(4))
    assert plugin.centre_vectors.flatten().tolist() == pytest.approx([0.15 * weight, 4])


def test_with_several_centres_only_the_nearest_own_one_counts_and_moves():
    plugin = build_decode(":centres=2:alpha=0", [[[0.0], [10.0]], [[6.0], [8.0]]])
    features = torch.tensor([[7.0], [9.5]])
    assert plugin.compute_violation(features, torch.tensor([0, 0]))[0].tolist() == [2, 0]
    loss_of(plugin, [[0.5, 0.5]] * 2, [0, 0], features)
    assert plugin.centre_vectors.flatten().tolist() == pytest.approx([0, 10 - 0.35 / 3, 6, 8])


def test_cosine_distance_and_its_gradient():
    plugin = build_decode(":distance=cosine:count=soft:alpha=0", [[[2.0, 0]], [[0, 5.0]]])
    features = torch.tensor([[1.0, 2.0]])
    assert plugin.compute_violation(features, torch.tensor([0]))[0].item() == pytest.approx(
        1 / sqrt(5)
    )
    loss_of(plugin, [[0.5, 0.5]], [0], features)
    assert plugin.centre_vectors[0, 0].tolist() == pytest.approx([2, 0.1 / sqrt(5) / 2])


def test_alpha_grows_over_the_ramp():
    plugin = build_decode(":alpha=4", [[[0.0]], [[4.0]]])
    plugin.ramp, plugin.run.step = 0.5, plugin.run.steps // 4 - 1
    loss, _ = loss_of(plugin, [[0.25, 0.75]], [0], features=torch.tensor([[3.0]]))
    assert loss.item() == pytest.approx(exp(-2) * log(4))


def test_alpha_zero_trains_exactly_as_cross_entropy_and_the_default_does_not():
    inputs = Problem().test.inputs
    plain, zero, default = (
        MethodFitter(method(spec), Problem()).fit()(inputs)
        for spec in ("ce", "decode:alpha=0", "decode")
    )
    assert np.allclose(plain, zero, atol=1e-5)
    assert not np.allclose(plain, default, atol=0.01)


def test_a_class_with_no_labels_has_no_centre_to_violate():
    plugin = started("decode:centres=2")
    plugin.initialise_centres(
        torch.tensor([[5.0], [5.0], [9.0]]), torch.tensor([0, 0, 2]), classes=3
    )
    assert plugin.is_absent.tolist() == [[False, True], [True, True], [False, True]]
    assert plugin.compute_violation(torch.tensor([[0.0]]), torch.tensor([0]))[0].item() == 0


@pytest.mark.parametrize(
    ("settings", "predicted", "expected"),
    [
        ("", [0, 0, 0, 1], -1),
        ("", [0, 0, 0, 0], -4),
        ("", [0, 1, 1, 1], 0),
        (":margin=0", [0] * 4, 0),
    ],
)
def test_the_margin_accepts_as_many_validation_labels_as_the_network_predicts(
    settings, predicted, expected, monkeypatch
):
    """With centres at 0 and 4, these features are −2, −1, 1 and 4 nearer to the other class."""
    plugin = build_decode(settings, [[[0.0]], [[4.0]]])
    features = torch.tensor([[1], [1.5], [2.5], [4]])
    plugin.run.data = replace(
        plugin.run.data, validation=nlbench.Samples(features.numpy(), np.zeros(4, int))
    )
    output = nlbench.Output(torch.eye(2)[predicted], features)
    monkeypatch.setattr(nlbench.Model, "outputs", lambda *_: output)
    plugin.calibrate_margin()
    assert plugin.current_margin == expected
    violation, _ = plugin.compute_violation(features, torch.zeros(4, dtype=int))
    assert (violation == 0).sum() == {0: 2, -1: 3, -4: 4}[expected]
