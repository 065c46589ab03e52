"""Each loss against a value computed by hand."""

from math import exp, log

import numpy as np
import pytest
import torch

from nlbench.testing.problems import MethodFitter, Problem
from nlbench_plugins.methods._correction import estimate_anchor_transition
from nlbench_plugins.methods.glc import compute_class_means
from nlbench_plugins.methods.sop import compute_sparse_noise_loss
from tests.helpers import loss_of, method, started

P = [[0.2, 0.5, 0.3]]
CE = -log(0.2)
ENTROPY = -(0.2 * log(0.2) + 0.5 * log(0.5) + 0.3 * log(0.3))
T = np.array([[0.7, 0.3, 0.0], [0.1, 0.6, 0.3], [0.2, 0.0, 0.8]])


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("ce", CE),
        ("boots:beta=1", CE),
        ("boots:hard", 0.8 * CE - 0.2 * log(0.5)),
        ("boots:soft", 0.95 * CE + 0.05 * ENTROPY),
        ("gce:q=0.7:balance=0", (1 - 0.2**0.7) / 0.7),
        ("gce:q=1:balance=0", 0.8),
        ("gce:q=1e-6:balance=0", CE),
        ("sce:alpha=0.1:beta=1:balance=0", 0.1 * CE + 9.21034 * 0.8),
        ("nce-rce:alpha=2:beta=0.5:balance=0", 2 * log(0.2) / log(0.03) + 0.5 * 9.21034 * 0.8),
        ("label-smoothing:epsilon=0.3", 0.8 * CE - 0.1 * log(0.15)),
        ("nld", CE),
        ("d2l", CE),
        ("elr:beta=0.7:strength=3", CE + 3 * log(1 - 0.3 * 0.38)),
    ],
)
def test_loss_matches_the_expected_value(spec, expected):
    assert loss_of(started(spec), P, [0])[0].item() == pytest.approx(expected, rel=1e-5)


def test_cross_entropy_gradient():
    loss, logits = loss_of(method("ce"), P * 2, [0, 2])
    loss.backward()
    assert logits.grad.numpy() == pytest.approx(np.array([[-0.8, 0.5, 0.3], [0.2, 0.5, -0.7]]) / 2)


def test_the_soft_bootstrap_target_keeps_its_gradient():
    loss, logits = loss_of(method("boots:soft:beta=0"), P, [0])
    loss.backward()
    assert logits.grad[0].tolist() == pytest.approx(
        [-p * (log(p) + ENTROPY) for p in P[0]], abs=1e-6
    )


@pytest.mark.parametrize(
    ("spec", "total"), [("sce:alpha=0:beta=1", 2 * 9.21034), ("nce-rce:alpha=1:beta=0", 1)]
)
def test_robust_losses_sum_to_a_constant_over_labels(spec, total):
    plugin = started(f"{spec}:balance=0")
    assert 3 * loss_of(plugin, P * 3, [0, 1, 2])[0].item() == pytest.approx(total)


def test_forward_multiplies_by_the_matrix_and_not_its_transpose():
    loss, _ = loss_of(started("forward", transition_matrix=T), P, [1])
    assert loss.item() == pytest.approx(-log(0.2 * 0.3 + 0.5 * 0.6))


def test_backward_is_unbiased():
    backward = started("backward", transition_matrix=T)
    losses = [loss_of(backward, P, [label])[0].item() for label in range(3)]
    assert T @ losses == pytest.approx(-np.log(np.add(P[0], 0.1 / 3)), rel=1e-5)


def test_backward_raises_a_labelled_class_that_is_under_its_floor():
    backward = started("backward:floor=0.03", transition_matrix=np.eye(3))
    loss, logits = loss_of(backward, [[0.01, 0.49, 0.5]], [0])
    loss.backward()
    assert logits.grad[0, 0].item() == pytest.approx(-0.01 * 0.99 / 0.04)


def test_anchors_recover_the_matrix_even_for_a_rare_class():
    truth = np.repeat([0, 1, 2], [600, 380, 20])
    rare = np.array([[0.9, 0.1, 0], [0.2, 0.8, 0], [0.1, 0.2, 0.7]])
    assert estimate_anchor_transition(rare[truth]) == pytest.approx(rare)


@pytest.mark.parametrize(("percentile", "expected"), [(100, [1, 1]), (97, [0.97, 0.97])])
def test_anchors_are_taken_at_the_given_percentile(percentile, expected):
    p = np.linspace(0, 1, 101)
    transition = estimate_anchor_transition(np.stack([p, 1 - p], 1), percentile)
    assert transition.diagonal() == pytest.approx(expected)


def test_glc_estimates_the_matrix_and_corrects_only_the_untrusted():
    truth = np.array([0, 1, 1, 2])
    assert compute_class_means(T[truth], truth) == pytest.approx(T)
    assert compute_class_means(T[:2], truth[:2])[2].tolist() == [0, 0, 1]
    glc = method("glc")
    glc.run, glc.transition, glc.is_trusted = started("ce").run, T, np.array([True, False])
    glc.start()
    assert loss_of(glc, P * 2, [1, 1])[0].item() == pytest.approx(-(log(0.5) + log(0.36)) / 2)


def test_mentornet_drops_losses_above_a_running_quantile_after_its_warm_up():
    mentornet = started("mentornet:quantile=0.5:warmup=0.18")
    probabilities = [[exp(-loss), 1 - exp(-loss)] for loss in (1.0, 4.0, 5.0)]
    assert loss_of(mentornet, probabilities, [0] * 3)[0].item() == pytest.approx(10 / 3)
    mentornet.run.progress = 0.5
    assert loss_of(mentornet, probabilities, [0] * 3)[0].item() == pytest.approx(1 / 3)
    assert mentornet.gamma.item() == pytest.approx(3)


def test_elr_targets_sum_to_one_minus_beta_to_the_power_of_the_update_count():
    elr = started("elr:beta=0.7")
    for _ in range(3):
        loss_of(elr, P, [0])
    assert elr.targets[:2].sum(1).tolist() == pytest.approx([1 - 0.7**3, 0])


def test_sop_by_hand_and_v_learns_only_from_the_squared_term():
    u, v = (
        torch.tensor([[0.5]], requires_grad=True),
        torch.tensor([[0.9, 0.4, 0]], requires_grad=True),
    )
    loss = compute_sparse_noise_loss(torch.tensor(P).log(), torch.tensor([0]), u, v)
    loss.backward()
    assert loss.item() == pytest.approx(-log(0.45 / 1.09) + 0.75**2 + 0.84**2)
    assert v.grad[0].tolist() == pytest.approx([0, -2 * 0.84 * 2 * 0.4, 0])


def test_sop_at_zero_stays_at_zero():
    sop = started("sop:initial=0")
    loss_of(sop, P, [0])[0].backward()
    sop.after_step()
    assert not sop.u.any()
    assert not sop.v.any()


@pytest.mark.parametrize("spec", ["backward", "sop", "gce", "sce", "nce-rce", "anl", "jal"])
def test_defaults_still_learn_with_a_hundred_classes(spec):
    problem = Problem((20,) * 100, rate=0.1, epochs=8)
    predicted = MethodFitter(method(spec), problem).fit()(problem.test.inputs).argmax(1)
    assert (predicted == problem.test.labels).mean() > 0.8
