from math import log

import numpy as np
import pytest
import torch

import nlbench
from nlbench.testing.problems import Problem
from tests.helpers import Fixed, loss_of, started

P = [[0.2, 0.5, 0.3]]
NOISY_POSTERIOR = np.array([0.45, 0.34, 0.3]) / 1.09
SOP_LOSS = -log(NOISY_POSTERIOR[0]) + 0.75**2 + 0.84**2


def start_with_noise_parameters(spec, sizes=(20, 10, 10)):
    plugin = started(spec, Problem(sizes, rate=0))
    plugin.u[0], plugin.v[0] = 0.5, torch.tensor([0.9, 0.4, 0])
    return plugin


def test_given_learning_rates_are_not_scaled():
    plugin = start_with_noise_parameters("sop:lr_u=0.1:lr_v=0.2")
    loss_of(plugin, P, [0])[0].backward()
    plugin.after_step()
    u_gradient = 2 * 0.5 * (1 / 1.09 - 1 / 0.45 - 2 * 0.75)
    assert plugin.u[0].item() == pytest.approx(0.5 - 0.1 * u_gradient)
    assert plugin.v[0].tolist() == pytest.approx([0.9, 0.4 + 0.2 * 2 * 0.84 * 2 * 0.4, 0])


@pytest.mark.parametrize(
    ("sizes", "expected_u", "expected_v"),
    [((10, 10), [3, 3], [10, 10]), ((18, 2), [3, 0.6], [10, 2]), ((2,) * 20, [1.5] * 2, [10] * 2)],
)
def test_default_learning_rates_follow_the_class_count_and_label_frequency(
    sizes, expected_u, expected_v
):
    # Half the authors' epochs and half their batch size cancel.
    plugin = started("sop", Problem(sizes, rate=0, epochs=150))
    lr_u, lr_v = plugin.compute_learning_rates(torch.arange(64) % 2)
    assert lr_u[:2, 0].tolist() == pytest.approx(expected_u)
    assert lr_v[:2, 0].tolist() == pytest.approx(expected_v)


@pytest.mark.parametrize(
    ("prior", "frequencies"), [("observed", [0.5, 0.25, 0.25]), ("uniform", [1 / 3] * 3)]
)
@pytest.mark.parametrize("has_images", [True, False])
def test_sop_plus_adds_class_balance_and_on_images_consistency(prior, frequencies, has_images):
    plugin = start_with_noise_parameters(f"sop-plus:prior={prior}")
    plugin.run.networks = [Fixed(P + [[0.4, 0.4, 0.2]] * has_images)]
    batch = plugin.run.batch(torch.tensor([0]))
    inputs = batch.inputs if has_images else batch.inputs.flatten(1)
    loss = plugin.step(nlbench.Batch(inputs, torch.tensor([0]), batch.indices))
    divergence = 0.2 * log(0.2 / 0.4) + 0.5 * log(0.5 / 0.4) + 0.3 * log(0.3 / 0.2)
    imbalance = -np.log(NOISY_POSTERIOR) @ frequencies
    assert loss.item() == pytest.approx(SOP_LOSS + 0.1 * imbalance + 0.9 * divergence * has_images)


def test_sop_plus_consistency_gives_the_weak_view_no_gradient():
    gradients = []
    for consistency in (1, 2):
        plugin = start_with_noise_parameters(f"sop-plus:consistency={consistency}")
        plugin.run.networks = [Fixed([*P, [0.4, 0.4, 0.2]])]
        plugin.step(plugin.run.batch(torch.tensor([0]))).backward()
        gradients.append(plugin.run.network.logits.grad.numpy())
    expected = np.array([[0, 0, 0], [0.2, -0.1, -0.1]])
    assert gradients[1] - gradients[0] == pytest.approx(expected, abs=1e-6)
