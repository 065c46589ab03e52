import copy
from math import log

import numpy as np
import pytest
import torch

import nlbench
from nlbench.testing.problems import Problem
from nlbench_plugins.methods import dividemix
from nlbench_plugins.methods.dividemix import compute_low_loss_posterior, create_balanced_batches
from tests.helpers import started


def start_after_ramp(spec, sizes=(20, 20)):
    plugin = started(spec, Problem(sizes, rate=0))
    plugin.run.epoch, plugin.run.progress = 3, 0.5
    return plugin


def set_losses(plugin, *losses):
    """Make each network's per-sample cross-entropy equal to its entry of `losses`."""
    run = plugin.run
    run.labels = torch.zeros_like(run.labels)
    p_label = dict(zip(run.networks, (-torch.tensor(losses)).exp(), strict=True))
    run.outputs = lambda network: nlbench.Output(
        torch.stack([p_label[network], 1 - p_label[network]], 1).log(), None
    )


def test_low_mode_is_clean_and_constant_losses_are_all_clean():
    losses = np.concatenate([np.linspace(0, 0.3, 60), np.linspace(2, 3, 40)])
    assert (compute_low_loss_posterior(losses) > 0.5).tolist() == [True] * 60 + [False] * 40
    assert compute_low_loss_posterior(np.full(5, 0.7)).tolist() == [1] * 5


def test_each_network_trains_on_the_others_split():
    plugin = start_after_ramp("dividemix:class_floor=false")
    set_losses(plugin, [0.1] * 30 + [3] * 10, [3] * 20 + [0.1] * 20)
    plugin.before_epoch()
    assert plugin.p_clean.round().tolist() == [[0] * 20 + [1] * 20, [1] * 30 + [0] * 10]
    assert plugin.compute_unlabelled_weight() == pytest.approx(25 * (2 / 10) * (30 / 80))


def test_window_averages_the_scaled_losses_of_the_last_epochs(monkeypatch):
    plugin = start_after_ramp("dividemix:class_floor=false:window=2", (2, 2))
    monkeypatch.setattr(dividemix, "compute_low_loss_posterior", lambda losses: losses)
    for losses in ([9.0, 1, 1, 1], [1.0, 2, 3, 5], [1.0, 1, 2, 1]):
        set_losses(plugin, losses, losses)
        plugin.before_epoch()
    assert plugin.p_clean[0].tolist() == pytest.approx([0, 0.125, 0.75, 0.5], abs=1e-5)


@pytest.mark.parametrize(("prior", "pi"), [("uniform", (0.5, 0.5)), ("observed", (0.9, 0.1))])
@pytest.mark.parametrize(
    ("is_labelled", "expected"),
    [
        ([True, False], -log(0.8) + 25 * 0.16),
        ([True, True], -log(0.8 * 0.6) / 2),
        ([False, False], 25 * (0.04 + 0.16) / 2),
    ],
)
def test_mixmatch_loss_with_either_partition_empty(is_labelled, expected, prior, pi):
    plugin = start_after_ramp(f"dividemix:unlabelled=25:prior={prior}", (18, 2))
    logits, targets = torch.tensor([[0.8, 0.2], [0.6, 0.4]]).log(), torch.tensor([[1.0, 0]] * 2)
    loss = plugin.compute_mixmatch_loss(logits, targets, torch.tensor(is_labelled))
    divergence = pi[0] * log(pi[0] / 0.7) + pi[1] * log(pi[1] / 0.3)
    assert loss.item() == pytest.approx(expected + divergence, 1e-5)


@pytest.mark.parametrize("temperature", [0.5, 1])
def test_targets_are_refined_or_co_guessed_and_then_sharpened(temperature, monkeypatch):
    plugin = start_after_ramp(f"dividemix:unlabelled=1:temperature={temperature}")
    guesses, actual = iter([[0.6, 0.4], [0.2, 0.8]]), []
    monkeypatch.setattr(dividemix, "guess_labels", lambda *_: torch.tensor([next(guesses)]))
    monkeypatch.setattr(dividemix, "mix_samples", lambda x, y, _: actual.append(y[0]) or (x, y))
    plugin.p_clean = torch.tensor([[0.75], [0.25]])
    plugin.step(plugin.run.batch(torch.tensor([0]))._replace(labels=torch.tensor([0])))
    powers = np.array([[0.9, 0.1], [0.4, 0.6]]) ** (1 / temperature)
    np.testing.assert_allclose(torch.stack(actual), powers / powers.sum(1, keepdims=True), 1e-5)


def test_balanced_batches_visit_the_labelled_once_and_cycle_through_the_unlabelled():
    batches = create_balanced_batches(torch.arange(13) < 10, 4)
    assert [len(batch) for batch in batches] == [8, 8, 4]
    labelled, unlabelled = torch.cat([batch.view(2, -1) for batch in batches], 1).tolist()
    assert sorted(labelled) == list(range(10))
    assert [sorted(unlabelled[start : start + 3]) for start in (0, 3, 6)] == [[10, 11, 12]] * 3


@pytest.mark.parametrize(("labelled_count", "expected"), [(0, []), (1, [2]), (5, [4, 1])])
def test_balanced_batches_with_a_small_or_empty_partition(labelled_count, expected):
    batches = create_balanced_batches(torch.arange(5) < labelled_count, 4)
    assert [len(batch) for batch in batches] == expected


def test_balanced_epoch_trains_one_network_at_a_time_and_freezes_the_other():
    plugin = start_after_ramp("dividemix:preset=cifar10-uniform-50")
    run, updated = plugin.run, []
    plugin.p_clean = (torch.arange(40) < torch.tensor([[30], [10]])).float()
    for indices in plugin.get_epoch_batches():
        states = [copy.deepcopy(network.state_dict()) for network in run.networks]
        plugin.train_on_batch(run.batch(indices))
        run.step += 1
        updated += [
            k
            for k, network in enumerate(run.networks)
            if not all(states[k][name].equal(value) for name, value in network.state_dict().items())
        ]
    assert updated == [0, 0, 1]
    assert all(network.training for network in run.networks)
