import copy

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

import nlbench
from nlbench.api import Trusted
from tests.helpers import started


def compute_reference_loss(network, weight_network, batch, normalise):
    losses = cross_entropy(network(batch.inputs).logits, batch.labels, reduction="none")
    weights = weight_network(losses.detach()[:, None])[:, 0].detach()
    return (weights * losses).sum() / (weights.sum() if normalise else len(losses))


def compute_reference_meta_loss(network, weight_network, batch, trusted, normalise):
    """The trusted loss after a plain SGD step on a copy, with no second derivative."""
    network = copy.deepcopy(network)
    compute_reference_loss(network, weight_network, batch, normalise).backward()
    torch.optim.SGD(network.parameters(), 0.05).step()
    return cross_entropy(network(trusted.inputs).logits, trusted.labels).item()


@pytest.mark.parametrize("normalise", [True, False])
def test_meta_gradient_matches_finite_differences(normalise, monkeypatch):
    monkeypatch.setattr("nlbench.api.backbone.pool_activation", lambda x: x)  # Keeps float64.
    plugin = started(f"meta-weight-net:normalise={normalise}")
    run, weight_network = plugin.run, plugin.weight_network.double()
    network = run.network.double()
    batch, trusted = (
        each._replace(inputs=each.inputs.double())
        for each in (run.batch(torch.arange(32)), run.draw_trusted_batch())
    )
    run.draw_trusted_batch = lambda: trusted
    losses = cross_entropy(network(batch.inputs).logits, batch.labels, reduction="none")
    parameter = weight_network[2].weight
    [gradient] = torch.autograd.grad(plugin.compute_meta_loss(losses), parameter)
    values = []
    for step in (1e-6, -2e-6):
        parameter.data += step
        values.append(
            compute_reference_meta_loss(network, weight_network, batch, trusted, normalise)
        )
    assert gradient.sum().item() == pytest.approx((values[0] - values[1]) / 2e-6, rel=1e-4)


def test_network_steps_with_the_updated_weights_and_ignores_trusted_statistics():
    plugin = started("meta-weight-net:lr=0.1:normalise=false")
    expected, initial = copy.deepcopy((plugin.run.network, plugin.weight_network))
    batch = plugin.run.batch(torch.arange(32))
    plugin.train_on_batch(batch)
    assert not torch.equal(initial[2].weight, plugin.weight_network[2].weight)
    compute_reference_loss(expected, plugin.weight_network, batch, False).backward()
    torch.optim.SGD(expected.parameters(), 0.05, weight_decay=5e-5).step()
    torch.testing.assert_close(plugin.run.network.state_dict(), expected.state_dict())


def test_epoch_contains_exactly_the_untrusted_samples():
    plugin = started("meta-weight-net")
    indices = [*torch.cat(plugin.get_epoch_batches()).tolist(), *plugin.run.data.trusted.rows]
    assert sorted(indices) == list(range(120))


@pytest.mark.parametrize("trusted_count", [1, 120])
def test_too_few_trusted_or_untrusted_samples_are_unsupported(trusted_count):
    trusted = Trusted(np.arange(trusted_count), np.zeros(trusted_count, int))
    with pytest.raises(nlbench.Unsupported, match=f"not {trusted_count} and"):
        started("meta-weight-net", trusted_subset=trusted)
