from math import log

import pytest
import torch

from tests.helpers import loss_of, started

P = [[0.2, 0.5, 0.3]]


def test_loss_matches_the_expected_value():
    plugin = started("anl:alpha=2:beta=3:delta=0:balance=0")
    expected = 2 * log(0.2) / log(0.03) + 3 * (1 - log(0.2e7) / log(0.03e21))
    assert loss_of(plugin, P, [0])[0].item() == pytest.approx(expected)


def test_negative_term_sums_to_class_count_minus_one_over_labels():
    plugin = started("anl:alpha=0:beta=1:delta=0:balance=0")
    assert 3 * loss_of(plugin, P * 3, [0, 1, 2])[0].item() == pytest.approx(2)


def test_negative_term_clamps_probabilities():
    plugin = started("anl:alpha=0:beta=1:delta=0:balance=0")
    assert loss_of(plugin, [[1e-12, 0.5, 0.5]], [1])[0].item() == pytest.approx(0.5)


def test_l1_penalty_covers_every_parameter():
    plugin = started("anl:alpha=0:beta=0:delta=0.25")
    loss_of(plugin, P, [0])[0].backward()
    for parameter in plugin.run.network.parameters():
        torch.testing.assert_close(parameter.grad, 0.25 * parameter.sign())
