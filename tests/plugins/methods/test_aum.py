from math import e, log

import numpy as np
import pytest
import torch

from nlbench.testing.problems import MethodFitter, Problem
from nlbench.training.trainer import CellTrainer
from nlbench_plugins.methods.aum import combine_scoring_runs, compute_margins
from tests.helpers import loss_of, method, started


def test_margin_excludes_the_label_from_the_maximum():
    logits = torch.tensor([[3.0, 1, -2], [3, 1, -2]])
    assert compute_margins(logits, torch.tensor([0, 2])).tolist() == [2, -5]


def test_sample_is_flagged_only_if_every_run_that_scores_it_flags_it():
    areas = np.array([[-1.0, -2, -2, -2, 4], [5, -3, -4, -2, 6]])
    is_threshold = np.eye(2, 5, dtype=bool)
    means, flagged = combine_scoring_runs(areas, is_threshold, 99)
    assert means.tolist() == [5, -2, -3, -2, 5]
    assert flagged.tolist() == [False, True, True, False, False]


def test_scoring_run_trains_threshold_samples_towards_the_extra_class():
    plugin = method("aum:balance=0")
    plugin.run, plugin.is_threshold = started("ce").run, np.arange(120) == 1
    plugin.run.labels[0] = 0
    plugin.start()
    torch.nn.init.ones_(plugin.threshold_head.bias)
    for _ in range(2):
        loss, _ = loss_of(plugin, [[0.2, 0.5, 0.3]] * 2, [0, 0], torch.zeros(2, 32))
    assert loss.item() == pytest.approx(log(1 + e) - (log(0.2) + 1) / 2)
    assert plugin.margin_sums[:3].tolist() == pytest.approx(
        [2 * (log(0.2) - 1), 2 * (1 - log(0.5)), 0]
    )


def test_stages_use_disjoint_threshold_sets_and_their_own_recipes(monkeypatch):
    stages, create_run = [], CellTrainer.create_run

    def record_stage(trainer, plugin, data, recipe):
        stages.append((plugin.is_threshold, recipe.epochs, recipe.batch, recipe.schedule))
        return create_run(trainer, plugin, data, recipe)

    monkeypatch.setattr(CellTrainer, "create_run", record_stage)
    MethodFitter(method("aum:length=0.5:scoring_batch=16"), Problem(epochs=2)).fit()
    first, second, last = (stage[0] for stage in stages)
    assert (first.sum(), second.sum(), (first & second).sum(), last) == (30, 30, 0, None)
    assert [stage[1:] for stage in stages] == [(1, 16, "constant")] * 2 + [(2, 32, "cosine")]


def test_wrong_labels_are_ranked_first_and_removed():
    problem = Problem(epochs=10)
    (fitter := MethodFitter(method("aum"), problem)).fit()
    is_wrong, flagged = problem.train.labels != problem.clean.labels, fitter.method.flagged
    assert is_wrong[np.argsort(-fitter.suspicion)[: is_wrong.sum()]].mean() > 0.9
    assert (flagged == is_wrong).mean() > 0.9
    assert len(fitter.method.run.labels) == (~flagged).sum()
