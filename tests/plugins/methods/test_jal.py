from math import log

import pytest

from tests.helpers import loss_of, started

P = [[0.2, 0.5, 0.3]]


@pytest.mark.parametrize("a", [1, 30])
def test_loss_is_the_published_loss_minus_its_minimum(a):
    plugin = started(f"jal:alpha=2:beta=0.5:a={a}:delta=0:balance=0")
    squared_error = (0.2 - a) ** 2 + 0.5**2 + 0.3**2
    expected = 2 * log(0.2) / log(0.03) + 0.5 * (squared_error - (a - 1) ** 2) / 3
    assert loss_of(plugin, P, [0])[0].item() == pytest.approx(expected)


def test_gradient_matches_that_of_the_published_squared_error():
    loss, logits = loss_of(started("jal:alpha=0:beta=1:a=30:delta=0:balance=0"), P, [0])
    loss.backward()
    slopes = [2 * (0.2 - 30) / 3, 2 * 0.5 / 3, 2 * 0.3 / 3]
    mean_slope = sum(p * slope for p, slope in zip(P[0], slopes, strict=True))
    expected = [p * (slope - mean_slope) for p, slope in zip(P[0], slopes, strict=True)]
    assert logits.grad[0].tolist() == pytest.approx(expected, rel=1e-5)
