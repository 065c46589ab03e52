import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

import nlbench
from nlbench.testing.problems import Problem
from nlbench_plugins.methods import ssr
from tests.helpers import started


def test_votes_match_a_full_sort_by_cosine_distance_across_chunks(monkeypatch):
    monkeypatch.setattr(ssr, "MAX_SIMILARITY_ELEMENTS", 7 * 30)
    rng = np.random.default_rng(0)
    features, labels = rng.normal(size=(30, 5)), rng.permutation([0] * 20 + [1] * 6 + [3] * 4)
    neighbours = cdist(features, features, "cosine").argsort(1)[:, :6]
    expected = np.eye(4)[labels[neighbours]].sum(1) / [20, 6, 1, 4]
    votes = ssr.compute_balanced_votes(torch.tensor(features), torch.tensor(labels), 4, 6)
    assert votes.numpy() == pytest.approx(expected)


def test_draws_are_equal_across_the_classes_with_a_selected_sample_and_within_each():
    labels = torch.tensor([0, 0, 0, 0, 0, 0, 0, 1, 1, 2, 2, 2])
    is_selected = torch.tensor([1, 0, 1, 1, 0, 0, 0, 0, 0, 0, 1, 0]).bool()
    counts = ssr.draw_balanced_indices(labels, is_selected).bincount(minlength=12)
    assert counts.tolist() == [2, 0, 2, 2, 0, 0, 0, 0, 0, 0, 6, 0]


@pytest.mark.parametrize(
    ("spec", "sizes", "expected"),
    [
        ("ssr", (40, 20), 12),
        ("ssr", (600, 600), 20),
        ("ssr", (4000, 4000), 32),
        ("ssr:k=50", (40, 20), 50),
        ("ssr:k=99", (40, 20), 60),
    ],
)
def test_only_the_default_neighbour_count_follows_the_sample_count(spec, sizes, expected):
    assert started(spec, Problem(sizes)).count_neighbours() == expected


@pytest.mark.parametrize(("theta_s", "rejected"), [(1, {3, 7}), (0.3, set())])
def test_confident_samples_are_relabelled_before_the_vote(theta_s, rejected):
    # Two clusters of four. Samples 2 and 6 are relabelled, so each label has 3 votes against 1.
    plugin = started(f"ssr:k=4:theta_s={theta_s}", Problem((4, 4)))
    plugin.run.labels = torch.tensor([0, 0, 1, 1, 1, 1, 0, 0])
    p_class_0 = torch.tensor([0.5, 0.2, 0.95, 0.85, 0.5, 0.5, 0.05, 0.15])
    logits, features = torch.stack([p_class_0, 1 - p_class_0], 1).log(), torch.eye(2)
    plugin.run.outputs = lambda: nlbench.Output(logits, features.repeat_interleave(4, 0))
    plugin.before_epoch()
    assert plugin.corrected_labels.tolist() == [0, 0, 0, 1, 1, 1, 1, 0]
    assert set(plugin.balanced_indices.tolist()) == set(range(8)) - rejected
    assert set(np.flatnonzero(~plugin.keeps_label)) == {2, 6} | rejected


def test_loss_mixes_two_strong_views_and_predicts_the_weak_features_from_the_strong(monkeypatch):
    plugin = started("ssr:consistency=2")
    weak, strong = np.random.default_rng(0).normal(size=(2, 4, 3)).astype(np.float32)
    inputs = torch.tensor(weak[:2], requires_grad=True)
    plugin.run.networks = [lambda x: nlbench.Output(x, x)]
    plugin.run.batch = lambda indices, view: {
        "strong": nlbench.Batch(torch.tensor(strong)[indices], None, indices)
    }[view]
    plugin.projector, plugin.predictor = lambda x: x + 1, lambda x: x**2
    plugin.corrected_labels, plugin.keeps_label = torch.tensor([1, 1, 0, 2]), torch.ones(4)
    plugin.balanced_indices = torch.tensor([2, 3, 2, 3])
    monkeypatch.setattr(ssr, "draw_dominant_coefficient", lambda rng, alpha: 0.75)
    monkeypatch.setattr(torch, "randperm", lambda count, device: torch.tensor([1, 0, 2, 3]))
    loss = plugin.step(nlbench.Batch(inputs, torch.tensor([1, 1]), torch.arange(2)))

    mixing = np.array([[0.75, 0.25], [0.25, 0.75], [1, 0], [0, 1]])
    mixup = -(mixing @ np.eye(3)[[0, 2]] * log_softmax(mixing @ strong[2:], 1)).sum() / 4
    cosines = 1 - cdist((strong[:2] + 1) ** 2, weak[:2] + 1, "cosine").diagonal()
    assert loss.item() == pytest.approx(mixup - 2 * cosines.mean(), rel=1e-5)
    assert not loss.requires_grad
