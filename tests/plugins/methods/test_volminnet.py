from math import exp, log

import numpy as np
import pytest
import torch

from nlbench.testing.problems import MethodFitter, Problem
from tests.helpers import loss_of, method, started


def test_loss_is_forward_correction_plus_log_determinant():
    plugin = started("volminnet:volume=0.5")
    # T has the rows (2, 1, 0)/3, (0, 1, 0) and (0, 1, 2)/3, and the determinant 4/9.
    plugin.w = torch.tensor([[9.0, 0, -50], [-50, 9, -50], [-50, 0, 9]])
    expected = -log(0.2 / 3 + 0.5 + 0.3 / 3) + 0.5 * log(4 / 9)
    assert loss_of(plugin, [[0.2, 0.5, 0.3]], [1])[0].item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("spec", "class_count", "off_diagonal"),
    [
        ("volminnet", 2, 1 / (1 + exp(2))),
        ("volminnet", 20, 1 / 21),
        ("volminnet:initial=0", 3, 0.5),
    ],
)
def test_initial_matrix(spec, class_count, off_diagonal):
    transition = started(spec, Problem((2,) * class_count)).notes()["transition"]
    expected = np.where(np.eye(class_count), 1, off_diagonal)
    assert transition == pytest.approx(expected / expected[0].sum(), abs=1e-4)


def test_matrix_learning_rate_follows_the_schedule():
    plugin = started("volminnet:lr=0.2")
    plugin.run.progress = 0.5
    plugin.after_backward()
    assert plugin.run.optimisers[1].param_groups[0]["lr"] == pytest.approx(0.1)


def test_learned_matrix_approaches_the_identity_on_clean_labels():
    (fitter := MethodFitter(method("volminnet:lr=0.3"), Problem(rate=0))).fit()
    assert fitter.method.notes()["transition"].diagonal().min() > 0.9  # Initially 0.81.
