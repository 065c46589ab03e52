from math import exp, log

import numpy as np
import pytest
import torch

import nlbench
from nlbench.testing.problems import Problem
from nlbench_plugins.methods import elr_plus
from tests.helpers import Fixed, loss_of, method, started


@pytest.mark.parametrize(
    ("spec", "class_count", "expected"),
    [("elr", 2, 3), ("elr", 10, 3), ("elr", 100, 6), ("elr:strength=2", 100, 2)],
)
def test_only_the_default_strength_depends_on_the_class_count(spec, class_count, expected):
    plugin = started(spec, Problem((2,) * class_count))
    loss = loss_of(plugin, [[1 / class_count] * class_count], [0])[0].item()
    assert loss == pytest.approx(log(class_count) + expected * log(1 - 0.3 / class_count), abs=1e-5)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [("elr:beta=0", [0.25, 0.25, 0.5]), ("elr:beta=0:balance=false", [0.6, 0.2, 0.2])],
)
def test_balance_divides_p_by_its_mean_in_the_previous_epoch_only_in_the_regulariser(
    spec, expected
):
    plugin = started(spec)
    for probabilities in ([[0.1, 0.1, 0.8]], [[0.8, 0.1, 0.1], [0.5333, 0.3444, 0.1222]]):
        loss_of(plugin, probabilities, [0] * len(probabilities))
        plugin.after_epoch()  # The second epoch's mean is (6, 2, 1)/9.
    loss = loss_of(plugin, [[0.6, 0.2, 0.2]], [0])[0].item()
    assert plugin.targets[0].tolist() == pytest.approx(expected, abs=1e-3)
    assert loss == pytest.approx(-log(0.6) + 3 * log(1 - np.square(expected).sum()), abs=1e-3)


def test_cifar10_preset_restarts_the_cosine_every_ten_epochs():
    recipe = method("elr:preset=cifar10").apply_recipe_settings(nlbench.api.Recipe())
    rates = [recipe.compute_learning_rate(epoch / 150) for epoch in (0, 5, 9.999, 10.001)]
    assert rates == pytest.approx([0.02, 0.0105, 0.001, 0.02], abs=1e-6)


@pytest.mark.parametrize("refine", [False, True])
def test_elr_plus_mixes_labels_and_the_targets_from_the_peer_average(monkeypatch, refine):
    p, peer_p = np.random.default_rng(0).dirichlet([3, 3, 3], (2, 2, 2)).astype(np.float32)
    plugin = started(f"elr-plus:beta=0.7:strength=2:ramp=0.5:refine={refine}")
    plugin.run.progress, plugin.run.networks = 0.25, [Fixed(each) for each in p]
    plugin.averages = [Fixed(each).requires_grad_(False) for each in peer_p]
    plugin.targets[:, :2] = 0.1
    monkeypatch.setattr(elr_plus, "draw_dominant_coefficient", lambda rng, alpha: 0.75)
    monkeypatch.setattr(torch, "randperm", lambda count, device: torch.tensor([1, 0]))
    loss = plugin.step(nlbench.Batch(torch.zeros(2, 1), torch.tensor([0, 2]), torch.arange(2)))

    mixing, targets = np.array([[0.75, 0.25], [0.25, 0.75]]), 0.07 + 0.3 * peer_p[::-1]
    labels = mixing @ np.eye(3)[[0, 2]] * (mixing @ targets if refine else 1)
    labels = labels / labels.sum(-1, keepdims=True)
    regulariser = np.log(1 - (mixing @ targets * p).sum(2))
    expected = (-(labels * np.log(p)).sum(2) + 2 * exp(-1.25) * regulariser).mean(1).sum()
    assert plugin.targets[:, :2].numpy() == pytest.approx(targets, rel=1e-5)
    assert loss.item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("spec", "progress", "expected_decay"),
    [
        ("elr-plus:decay=0.9", 0, 0.9 * exp(-5)),
        ("elr-plus:decay=0.9", 0.25, 0.9 * exp(-1.25)),
        ("elr-plus:decay=0.9:decay_ramp=0", 0, 0.9),
        ("elr-plus", 0.5, 0.997**100),  # 782 steps, a hundredth of the authors' run.
    ],
)
def test_elr_plus_ramps_the_decay_of_the_averaged_weights(spec, progress, expected_decay):
    plugin = started(spec, Problem((20, 20, 20), epochs=391))
    plugin.run.progress = progress
    for network, average in zip(plugin.run.networks, plugin.averages, strict=True):
        network.head.bias.data.zero_()
        average.network.head.bias.fill_(1)
    plugin.after_step()
    for average in plugin.averages:
        assert average.network.head.bias.tolist() == pytest.approx([expected_decay] * 3, rel=1e-4)
