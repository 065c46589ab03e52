import copy

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from nlbench.testing.problems import MethodFitter, Problem
from tests.helpers import method, started


def apply_two_pass_update(network, optimiser, batch, rho, seed):
    """The textbook update. The second pass runs on a copy, which takes its statistics with it."""
    optimiser.zero_grad()
    torch.manual_seed(seed)
    loss = cross_entropy(network(batch.inputs).logits, batch.labels)
    loss.backward()
    trainable = [w for w in network.parameters() if w.requires_grad]
    norm = torch.cat([w.grad.flatten() for w in trainable]).norm()
    perturbed = copy.deepcopy(network)
    perturbed.zero_grad()
    copies = [w for w in perturbed.parameters() if w.requires_grad]
    for weight, weight_copy in zip(trainable, copies, strict=True):
        weight_copy.data += rho * weight.grad / norm
    torch.manual_seed(seed)
    cross_entropy(perturbed(batch.inputs).logits, batch.labels).backward()
    for weight, weight_copy in zip(trainable, copies, strict=True):
        weight.grad = weight_copy.grad
    optimiser.step()
    return loss


@pytest.mark.parametrize("variant", ["plain", "dropout", "frozen layer"])
def test_update_matches_plain_pytorch_in_weights_and_batch_norm_statistics(variant):
    plugin = started("sam:rho=0.5")
    run = plugin.run
    if variant == "dropout":
        run.network.stages["first"].append(torch.nn.Dropout(0.5))
    run.network.stages["first"].requires_grad_(variant != "frozen layer")
    expected = copy.deepcopy(run.network)
    optimiser = torch.optim.SGD(expected.parameters(), 0.05, momentum=0.9, weight_decay=5e-5)
    for seed, indices in enumerate(run.create_batches()):
        batch = run.batch(indices)
        expected_loss = apply_two_pass_update(expected, optimiser, batch, 0.5, seed)
        torch.manual_seed(seed)
        torch.testing.assert_close(plugin.train_on_batch(batch), expected_loss)
    torch.testing.assert_close(run.network.state_dict(), expected.state_dict())


def test_rho_of_zero_equals_cross_entropy():
    problem = Problem(epochs=2)
    actual, expected = (
        MethodFitter(method(spec), problem).fit()(problem.test.inputs)
        for spec in ("sam:rho=0", "ce")
    )
    assert np.array_equal(actual, expected)


def test_zero_gradient_leaves_the_weights_finite():
    plugin = started("sam")
    plugin.loss = lambda output, batch: 0 * output.logits.sum()
    plugin.train_on_batch(plugin.run.batch(torch.arange(8)))
    assert all(weight.isfinite().all() for weight in plugin.run.network.parameters())
