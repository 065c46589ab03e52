from math import exp, log

import numpy as np
import pytest
import torch

from nlbench.testing.problems import MethodFitter, Problem
from nlbench_plugins.methods._mixing import mix_samples
from tests.helpers import method, started, twin_step

FIRST = [[0.9, 0.1], [0.8, 0.2], [0.3, 0.7], [0.1, 0.9]]
SECOND = [[0.2, 0.8], [0.6, 0.4], [0.7, 0.3], [0.4, 0.6]]
LABELS = [0, 0, 0, 0]


def start_at_last_step(spec, rate=0.5):
    plugin = started(spec, noise_rate=rate)
    plugin.run.epoch, plugin.run.step = plugin.run.epochs - 1, plugin.run.steps - 1
    plugin.run.progress = plugin.run.step / plugin.run.steps
    return plugin


def test_coteaching_learns_from_the_other_networks_selection_and_divides_once():
    loss, first, second = twin_step(start_at_last_step("coteaching"), FIRST, SECOND, LABELS)
    assert (first, second) == ([False, True, True, False], [True, True, False, False])
    assert loss == pytest.approx(-log(0.8 * 0.3) / 2 - log(0.2 * 0.6) / 2)


def test_coteaching_keeps_one_sample_when_the_selection_would_be_empty():
    assert twin_step(start_at_last_step("coteaching", 1.0), FIRST, SECOND, LABELS)[
        0
    ] == pytest.approx(-log(0.3 * 0.2))


def test_the_drop_rate_ramps_with_the_length_of_the_run():
    plugin = started("coteaching:ramp=0.05", Problem(epochs=200), noise_rate=0.4)
    fractions = []
    for epoch in (0, 5, 10, 150):
        plugin.run.epoch = epoch
        fractions.append(plugin.compute_keep_fraction())
    assert fractions == pytest.approx([1, 0.8, 0.6, 0.6])


def test_coteaching_without_noise_is_cross_entropy():
    problem = Problem(rate=0)
    plain, coteaching = (
        MethodFitter(method(s), problem).fit()(problem.test.inputs) for s in ("ce", "coteaching")
    )
    assert np.allclose(plain, coteaching, atol=1e-5)


def test_decoupling_learns_where_the_networks_differ_whatever_the_labels():
    loss, *masks = twin_step(start_at_last_step("decoupling"), FIRST, SECOND, LABELS)
    assert masks == [[True, False, True, False]] * 2
    assert loss == pytest.approx(-log(0.9 * 0.3 * 0.2 * 0.7) / 2)
    assert (
        list(twin_step(start_at_last_step("decoupling"), FIRST, SECOND, [1, 0, 1, 1])[1:]) == masks
    )
    assert twin_step(start_at_last_step("decoupling"), FIRST, FIRST, LABELS)[0] == 0


@pytest.mark.parametrize(
    ("rate", "first", "second"),
    [
        (0.5, [False, False, True, False], [True, False, False, False]),
        (0.9, [True, False, True, False], [True, False, True, False]),
    ],
)
def test_coteaching_plus_selects_within_the_disagreement_or_keeps_it_whole(rate, first, second):
    assert twin_step(start_at_last_step("coteaching-plus", rate), FIRST, SECOND, LABELS)[1:] == (
        first,
        second,
    )


def test_jocor_adds_the_symmetric_divergence_and_both_learn_from_one_selection():
    loss, *masks = twin_step(start_at_last_step("jocor:agreement=0.9", 0.75), FIRST, SECOND, LABELS)
    divergence = 0.2 * log(0.8 / 0.6) - 0.2 * log(0.2 / 0.4)
    assert loss == pytest.approx(-0.1 * log(0.8 * 0.6) + 0.9 * divergence)
    assert masks == [[False, True, False, False]] * 2


def test_mixup_interpolates_inputs_and_targets_with_one_partner():
    rows = torch.eye(6)
    inputs, targets = mix_samples(rows * 10, rows, 0.75)
    assert torch.allclose(inputs, targets * 10)
    assert 0.25 in targets
    assert (targets.diagonal() >= 0.75).all()


@pytest.mark.parametrize(("scale", "expected"), [(0.5, 0.8), (3, 0)])
def test_drop_scale_multiplies_the_noise_rate(scale, expected):
    plugin = start_at_last_step(f"jocor:drop_scale={scale}", 0.4)
    assert plugin.compute_keep_fraction() == pytest.approx(expected)


def test_preset_drop_rates_follow_the_authors_schedule():
    plugin = started("coteaching:preset=cifar10", Problem(epochs=200), noise_rate=0.45)
    fractions = []
    for epoch in range(11):
        plugin.run.epoch = epoch
        fractions.append(plugin.compute_keep_fraction())
    assert fractions == pytest.approx([*(1 - np.linspace(0, 0.45, 10)), 0.55])


@pytest.mark.parametrize("name", ["coteaching", "jocor"])
@pytest.mark.parametrize(
    ("centred", "expected"), [(False, [True, True, False, False]), (True, [True, False] * 2)]
)
def test_centred_selection_keeps_a_class_whose_losses_are_all_large(name, centred, expected):
    p = [[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.9, 0.1]]
    plugin = start_at_last_step(f"{name}:centred={centred}")
    assert twin_step(plugin, p, p, [0, 0, 1, 1])[1:] == (expected, expected)


def test_running_mean_of_a_label_decays_over_one_epoch():
    plugin = started("jocor:centred=true")  # Four steps in an epoch.
    plugin.centre_losses([torch.tensor([1.0, 3, 9])], torch.tensor([0, 0, 1]))
    [scores] = plugin.centre_losses([torch.tensor([7.0, 5])], torch.tensor([0, 2]))
    assert scores.tolist() == pytest.approx([7 - (0.75 * 4 + 7) / (0.75 * 2 + 1), 0])


@pytest.mark.parametrize("name", ["decoupling", "coteaching-plus"])
def test_fallback_applies_only_early_and_only_without_disagreement(name):
    plugin = start_at_last_step(f"{name}:fallback=0.5", 0)
    assert twin_step(plugin, FIRST, FIRST, LABELS)[0] == 0
    plugin.run.progress = 0.4
    assert twin_step(plugin, FIRST, FIRST, LABELS)[0] == pytest.approx(
        -log(0.9 * 0.8 * 0.3 * 0.1) / 2
    )
    assert twin_step(plugin, FIRST, SECOND, LABELS)[1] == [True, False, True, False]


def test_coteaching_plus_double_softmax_uses_probabilities_as_logits():
    plugin = start_at_last_step("coteaching-plus:double_softmax=true")
    # The selected samples have p = (0.3, 0.7) and (0.2, 0.8).
    expected = log(1 + exp(0.4)) + log(1 + exp(0.6))
    assert twin_step(plugin, FIRST, SECOND, LABELS)[0] == pytest.approx(expected)


def test_coteaching_plus_min_divisor_scales_down_a_small_selection():
    plugin = start_at_last_step("coteaching-plus:min_divisor=0.5")
    assert twin_step(plugin, FIRST, SECOND, LABELS)[0] == pytest.approx(-log(0.3 * 0.2) / 2)


@pytest.mark.parametrize("name", ["dividemix", "promix"])
def test_warmup_penalty_subtracts_each_networks_entropy(name):
    loss, *_ = twin_step(started(f"{name}:penalty=0.5"), FIRST[:1], SECOND[:1], [0])
    negative_entropy = sum(p * log(p) for p in (0.9, 0.1, 0.2, 0.8))
    assert loss == pytest.approx(-log(0.9 * 0.2) + 0.5 * negative_entropy)
