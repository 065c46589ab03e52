import numpy as np
import pytest
import torch

import nlbench
from nlbench_plugins.methods._hoc import create_consensus_loss, estimate_transition_and_priors
from nlbench_plugins.methods._neighbours import Neighbours
from nlbench_plugins.methods.simifeat import compute_soft_labels, flag_highest_scores
from tests.plugins.methods.feature_helpers import create_blobs, fit_method


def test_soft_labels_weight_by_cosine_and_extrapolate_the_own_weight():
    cosines = np.array([[0.9, 0.7], [0.9, 0.5], [0.7, -0.2]])
    others = Neighbours(np.array([[1, 2], [0, 2], [0, 1]]), 2 - 2 * cosines)
    votes = np.array([[1.1, 1.6], [0.9, 1.3 + 0.5], [0.7, 1.4]])
    actual = compute_soft_labels(others, np.array([0, 1, 1]), 2)
    np.testing.assert_allclose(actual, votes / np.hypot(*votes.T)[:, None])


def test_rank_flags_each_label_separately():
    scores, labels = np.array([4, 3, 2, 1, 9, 8]), np.array([0, 0, 0, 0, 1, 1])
    flagged = flag_highest_scores(scores, labels, np.array([0.5, 0, 0.5]))
    assert np.flatnonzero(flagged).tolist() == [0, 1]


def test_consensus_loss_matches_dense_tensors():
    rng = np.random.default_rng(0)
    triples, observed = rng.integers(0, 4, (30, 3)), np.zeros((5, 5, 5))
    np.add.at(observed, tuple(triples.T), 1 / 30)
    transition, priors = rng.dirichlet(np.ones(5), 5), rng.dirichlet(np.ones(5))
    error = observed - np.einsum("i,ia,ib,ic->abc", priors, transition, transition, transition)
    expected = sum(np.linalg.norm(each) for each in (error, error.sum(2), error.sum((1, 2))))
    actual = create_consensus_loss(triples, 5)(torch.tensor(transition), torch.tensor(priors))
    assert actual.item() == pytest.approx(expected)


def test_hoc_recovers_the_transition_matrix_and_priors():
    transition = np.array([[0.6, 0.4, 0], [0.1, 0.8, 0.1], [0.3, 0, 0.7]])
    rng, priors = np.random.default_rng(0), np.array([0.5, 0.3, 0.2])
    truth = rng.choice(3, 20_000, p=priors)
    triples = np.stack([nlbench.draw(transition[truth], rng) for _ in range(3)], 1)
    actual_transition, actual_priors = estimate_transition_and_priors(triples, 3)
    np.testing.assert_allclose(actual_transition, transition, atol=0.04)
    np.testing.assert_allclose(actual_priors, priors, atol=0.04)


def test_vote_removes_the_wrong_labels():
    train, truth = create_blobs(noise_rate=0.1)
    plugin = fit_method("simifeat:rule=vote:c=1:iterations=10", train)
    assert plugin.flagged.tolist() == (train.labels != truth).tolist()
