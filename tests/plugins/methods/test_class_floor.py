import pytest
import torch

import nlbench
from nlbench.testing.problems import Problem
from nlbench_plugins.methods._class_floor import select_class_floor
from tests.helpers import started

# The mean p of label 0 is 0.8, and that of the rare label 1 is 0.3. So sample 4 is confidently
# of class 1, sample 7 is confidently of class 0, and all of label 1's losses are large.
P_CLASS_0 = torch.tensor([0.99, 0.96, 0.95, 0.9, 0.2, 0.55, 0.6, 0.95])
LOGITS = torch.stack([P_CLASS_0, 1 - P_CLASS_0], 1).log()
LABELS = torch.tensor([0, 0, 0, 0, 0, 1, 1, 1])
EXPECTED = [True, True, True, True, False, True, True, False]


def test_floor_has_the_estimated_number_of_correct_labels_in_each_class():
    assert select_class_floor(LOGITS, LABELS).tolist() == EXPECTED


@pytest.mark.parametrize("class_floor", [True, False])
@pytest.mark.parametrize(
    ("spec", "get_mask"),
    [
        ("dividemix", lambda plugin: plugin.p_clean[0] == 1),
        ("promix:rho=0.1", lambda plugin: plugin.has_small_loss[0]),
        ("mentornet", lambda plugin: plugin.compute_weights(torch.ones(8), torch.arange(8)) == 1),
    ],
)
def test_methods_keep_the_floor_unless_it_is_disabled(spec, get_mask, class_floor):
    plugin = started(f"{spec}:class_floor={class_floor}", Problem((4, 4)))
    run = plugin.run
    run.labels, run.epoch, run.progress = LABELS, 3, 0.5
    run.outputs = lambda network=None: nlbench.Output(LOGITS, LOGITS)
    plugin.before_epoch()
    assert (get_mask(plugin).tolist() == EXPECTED) == class_floor
