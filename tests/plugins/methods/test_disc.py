import numpy as np
import pytest
import torch
from scipy.special import log_softmax

import nlbench
from nlbench.testing.problems import Problem
from nlbench_plugins.methods import disc
from tests.helpers import started


class IdentityNetwork(torch.nn.Module):
    """Its logits are its inputs."""

    def forward(self, inputs):
        return nlbench.Output(inputs, inputs)


@pytest.mark.parametrize(("spec", "momentum"), [("disc:momentum=0.5", 0.5), ("disc", 0.99**10)])
def test_samples_are_divided_before_the_thresholds_follow_the_largest_probability(spec, momentum):
    plugin = started(spec, Problem(epochs=20))
    plugin.run.labels = torch.zeros(6, dtype=torch.long)
    # Both views pass; only the weak; only the strong; neither, with a mean confidence of 0.85 and
    # of 0.75 against 0.3 + σ; neither, with 0.995 against the upper limit of 0.99.
    p_label = torch.tensor(
        [[0.31, 0.4, 0.1, 0.25, 0.25, 0.005], [0.9, 0.2, 0.4, 0.05, 0.25, 0.005]]
    )
    thresholds = torch.tensor([[0.3] * 5 + [0.8]] * 2)
    plugin.probabilities = torch.stack([p_label, 1 - p_label, 0 * p_label], 2)
    plugin.thresholds = thresholds.clone()
    plugin.after_epoch()
    assert np.flatnonzero(plugin.is_clean).tolist() == [0]
    assert np.flatnonzero(plugin.is_hard).tolist() == [1, 2]
    assert np.flatnonzero(plugin.is_selected).tolist() == [0, 1, 2, 3, 5]
    assert plugin.corrected_labels[plugin.is_selected].tolist() == [0, 0, 0, 1, 1]
    expected = momentum * thresholds + (1 - momentum) * torch.maximum(p_label, 1 - p_label)
    torch.testing.assert_close(plugin.thresholds, expected)


@pytest.mark.parametrize("epoch", [19, 20])
def test_loss_is_cross_entropy_in_the_warmup_and_then_a_sum_over_the_three_sets(monkeypatch, epoch):
    plugin = started("disc:hard=0.2", Problem(epochs=200))
    views = np.random.default_rng(0).normal(size=(2, 4, 3)).astype(np.float32)
    labels = torch.tensor([0, 1, 0, 0])
    weak, strong = (nlbench.Batch(torch.tensor(each), labels, torch.arange(4)) for each in views)
    plugin.run.epoch, plugin.run.networks = epoch, [IdentityNetwork()]
    plugin.run.batch = lambda indices, view: {"strong": strong}[view]
    # The samples are clean, hard, corrected to class 2, and unselected.
    plugin.is_clean, plugin.is_hard = torch.eye(4, dtype=torch.bool)[:2]
    plugin.is_selected, plugin.corrected_labels = torch.arange(4) < 3, torch.tensor([0, 1, 2, 1])
    orders = iter([torch.tensor([0, 1, 2, 0]), torch.tensor([1, 2, 0, 1])] * 2)
    monkeypatch.setattr(disc, "shuffle_selected", lambda is_selected: next(orders))
    monkeypatch.setattr(disc, "draw_dominant_coefficient", lambda rng, alpha: 0.75)

    log_p, mixing = log_softmax(views, 2), 0.75 * np.eye(3) + 0.25 * np.eye(3)[[1, 2, 0]]
    if epoch < 20:
        expected = -log_p[:, range(4), labels].sum() / 4
    else:
        clean, hard = -log_p[:, 0, 0].sum(), ((1 - np.exp(log_p[:, 1, 1]) ** 0.7) / 0.7).sum()
        mixup = -(mixing * log_softmax(mixing @ views[:, :3], 2)).sum() / 3
        expected = (clean + 0.2 * hard) / 4 + mixup
    assert plugin.step(weak).item() == pytest.approx(expected, rel=1e-5)
    assert plugin.probabilities[:, :4].numpy() == pytest.approx(np.exp(log_p), rel=1e-5)


def test_a_batch_with_no_selected_sample_has_no_loss():
    plugin = started("disc")
    plugin.after_epoch()  # All stored probabilities are still 0.
    plugin.run.epoch = 1
    assert plugin.step(plugin.run.batch(torch.arange(8))).item() == 0
