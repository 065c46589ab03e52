from math import log

import pytest

from nlbench.testing.problems import Problem
from tests.helpers import loss_of, started

P = [[0.2, 0.5, 0.3]]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("balanced-ce", -3 * log(0.3)),
        ("balanced-ce:balance=0", -log(0.3)),
        ("balanced-ce:mode=logits", -log(0.3 * 10 / (0.2 * 60 + 0.5 * 20 + 0.3 * 10))),
        ("balanced-ce:mode=logits:balance=2", -log(0.3 / (0.2 * 36 + 0.5 * 4 + 0.3))),
    ],
)
def test_loss_matches_the_expected_value(spec, expected):
    plugin = started(spec, Problem((60, 20, 10), rate=0))
    assert loss_of(plugin, P, [2])[0].item() == pytest.approx(expected, rel=1e-5)
