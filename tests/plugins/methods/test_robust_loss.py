"""The class weights, gradient clipping and default scalings that the robust losses share."""

from math import log

import pytest
import torch

from nlbench.testing.problems import Problem
from nlbench_plugins.methods._robust_loss import compute_class_weights
from tests.helpers import loss_of, method, started

NAMES = ["gce", "sce", "nce-rce", "anl", "jal"]
P = [[0.2, 0.5, 0.3]]


@pytest.mark.parametrize(
    ("exponent", "expected"), [(0, [1, 1, 1]), (0.5, [5 / 6, 5 / 3, 5 / 3]), (1, [0.625, 2.5, 2.5])]
)
def test_class_weights_have_mean_one_and_are_finite_for_an_empty_class(exponent, expected):
    weights = compute_class_weights(torch.tensor([0, 0, 0, 0, 1]), 3, exponent)
    assert weights.tolist() == pytest.approx(expected)


def test_loss_is_weighted_by_label_frequency_in_the_training_set():
    plugin = started("gce:q=1:balance=1", Problem((60, 20, 10), rate=0))
    assert loss_of(plugin, P * 2, [0, 2])[0].item() == pytest.approx((0.5 * 0.8 + 3 * 0.7) / 2)


@pytest.mark.parametrize(
    ("name", "class_count", "parameters"),
    [
        ("gce", 2, "scale=1"),
        ("gce:q=1", 40, "scale=8"),
        ("sce", 2, "alpha=0.01"),
        ("sce", 200, "alpha=1"),
        ("nce-rce", 20, "alpha=8"),
        ("anl", 20, "alpha=40:beta=40"),
        ("jal", 90, "alpha=243:beta=3"),
    ],
)
def test_default_weights_follow_their_documented_formulas(name, class_count, parameters):
    log_p = torch.linspace(-2, 2, class_count)[None].log_softmax(1)
    actual, expected = (
        method(spec).compute_losses(log_p, torch.tensor([1]))
        for spec in (name, f"{name}:{parameters}")
    )
    torch.testing.assert_close(actual, expected)


@pytest.mark.parametrize(
    ("spec", "expected"), [("gce:q=1:scale=3", 3 * 0.99), ("sce:alpha=2:beta=0", 2 * log(100))]
)
def test_explicit_weights_are_not_scaled_by_the_class_count(spec, expected):
    log_p = torch.zeros(1, 100).log_softmax(1)
    assert method(spec).compute_losses(log_p, torch.tensor([0])).item() == pytest.approx(expected)


@pytest.mark.parametrize(("spec", "expected"), [("gce", 30), ("gce:clip=2", 2), ("anl", 5)])
def test_gradient_norm_is_clipped(spec, expected):
    plugin = started(spec)
    bias = plugin.run.network.head.bias
    bias.grad = torch.tensor([0.0, 18, 24])
    plugin.after_backward()
    assert bias.grad.norm().item() == pytest.approx(expected)


@pytest.mark.parametrize("name", NAMES)
def test_presets_disable_class_weights_and_default_scalings(name):
    for preset in method(name).get_presets():
        parameters = method(f"{name}:preset={preset}").parameters
        assert parameters["balance"] == 0
        assert all(parameters.get(key, 1) is not None for key in ("alpha", "beta", "scale"))


@pytest.mark.parametrize("name", NAMES)
def test_extreme_logits_give_finite_gradients(name):
    logits = torch.tensor([[500.0, -500, 0]] * 2, requires_grad=True)
    method(name).compute_losses(logits.log_softmax(1), torch.tensor([0, 1])).sum().backward()
    assert logits.grad.isfinite().all()
