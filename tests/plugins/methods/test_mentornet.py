from math import exp

import pytest
import torch

import nlbench
from tests.helpers import loss_of, started


@pytest.mark.parametrize(
    ("curriculum", "progress", "expected"),
    [
        ("predefined", 0.1, [1, 1, 1]),
        ("predefined", 0.89, [1, 0, 0]),
        ("predefined", 0.9, [1, 0.75, 0]),
        ("self-paced", 0.9, [1, 0, 0]),
    ],
)
def test_weights_follow_the_curriculum(curriculum, progress, expected):
    plugin = started(f"mentornet:curriculum={curriculum}")
    plugin.gamma, plugin.run.progress = torch.tensor(2.0), progress
    weights = plugin.compute_weights(torch.tensor([1, 2.25, 3.5]), torch.arange(3))
    assert weights.tolist() == expected


@pytest.mark.parametrize(("progress", "expected"), [(0.16, 0.5), (0.17, 0.95)])
def test_predefined_curriculum_drops_a_fixed_fraction_of_each_batch(progress, expected):
    plugin = started("mentornet:preset=cifar")
    plugin.run.progress = progress
    loss, _ = loss_of(plugin, [[exp(-1), 1 - exp(-1)]] * 40, [0] * 40)
    assert loss.item() == pytest.approx(expected)


def test_scaled_decay_multiplies_the_decay_by_the_mean_weight():
    plugin = started("mentornet:scaled_decay=true")
    run, bias = plugin.run, plugin.run.network.head.bias
    bias.grad, plugin.mean_weight, initial = torch.zeros(3), torch.tensor(0.25), bias.clone()
    run.recipe = run.recipe.clone(weight_decay=0.4)
    plugin.after_backward()
    torch.optim.SGD([bias], lr=1, weight_decay=0.4).step()
    assert torch.allclose(bias, (1 - 0.25 * 0.4) * initial)


def test_scaled_decay_is_unsupported_with_decoupled_weight_decay():
    plugin = started("mentornet:scaled_decay=true")
    plugin.run.recipe = plugin.run.recipe.clone(optimiser="adamw")
    with pytest.raises(nlbench.Unsupported, match="adamw"):
        plugin.start()
