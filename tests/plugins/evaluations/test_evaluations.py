from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss
from sklearn.svm import LinearSVC

import nlbench
from nlbench.testing.problems import Problem, create_plugin_context
from nlbench_plugins._resizing import adapt_inputs
from nlbench_plugins.evaluations.held_out import compute_metrics
from tests.helpers import REGISTRY, quick


def compute_scores(spec, test=None, labels=None, suspicion=None, wrong=None):
    predictions = SimpleNamespace(test=np.array(test), suspicion=np.array(suspicion))
    truth = nlbench.Truth(nlbench.Samples(None, np.array(labels)), np.array(wrong))
    return REGISTRY.build_plugin("evaluation", spec).score(
        nlbench.Fitted(predictions, predictions), truth, None
    )


def test_test_metrics_by_hand_with_a_class_absent():
    first = np.array([0.9, 0.6, 0.3, 0.4])
    metrics = compute_scores("test", np.column_stack([first, 1 - first, np.zeros(4)]), [0, 0, 0, 1])
    assert metrics["accuracy"] == 3 / 4
    assert metrics["balanced_accuracy"] == pytest.approx((2 / 3 + 1) / 2)
    assert metrics["map"] == pytest.approx(((1 + 1 + 3 / 4) / 3 + 1 / 2) / 2)


def test_detection_by_hand():
    metrics = compute_scores(
        "detection", suspicion=[0.9, 0.8, 0.7, 0.1], wrong=[True, False, True, False]
    )
    assert (metrics["auroc"], metrics["average_precision"]) == (
        0.75,
        pytest.approx((1 + 2 / 3) / 2),
    )


def test_detection_ranks_by_auroc_and_is_skipped_without_noise():
    results = quick(
        methods="decode,rog", evaluations="detection", noise="none,uniform:0.4", epochs=6
    )
    assert results.table.status.tolist() == ["skipped"] * 3 + ["ok"] * 3
    assert results.table.auroc.min() > 0.9
    assert results.leaderboard.rankings[1].metric == "auroc"


def test_transfer_shares_results_skips_standalone_methods_and_shows_a_reference(computed):
    evaluations = "transfer-svm,finetune:epochs=1:noise=0.2"
    results = quick(methods="rog,gce,ir-shallow", evaluations=evaluations, noise="none,pair:0.4")
    kinds = [kind for kind, _ in computed]
    assert [kinds.count(kind) for kind in ("Train", "Evaluate", "Reference", "Fit")] == [4, 8, 2, 0]
    table = results.table.set_index("method")
    assert (
        table.accuracy["rog"].tolist()
        == table.accuracy["ce"].tolist()
        != table.accuracy["gce"].tolist()
    )
    assert set(table.reason["ir-shallow"]) == {"ir-shallow has no network"}
    assert [ranking.evaluation for ranking in results.leaderboard.overall] == [
        "transfer-svm",
        "finetune:noise=0.2:epochs=1",
    ]

    digits = REGISTRY.build_plugin("dataset", "digits").read(None)
    train, test = (part.inputs.reshape(len(part), -1) / 255 for part in (digits.train, digits.test))
    expected = LinearSVC(C=1).fit(train, digits.train.labels).score(test, digits.test.labels)
    assert results.leaderboard.rankings[0].reference.mean == expected


def test_finetuning_trains_the_head_alone_and_then_everything_on_a_copy(monkeypatch):
    finetune, problem = REGISTRY.build_plugin("evaluation", "finetune"), Problem()
    context, source, weights = create_plugin_context(finetune), problem.train_baseline().last, []
    train = type(context).train

    def record_training(*arguments, **recipe):
        weights.append((model := train(*arguments, **recipe)).network.stages["first"][1].weight)
        return model

    monkeypatch.setattr(type(context), "train", record_training)
    original = source.network.stages["first"][1].weight.clone()
    metrics = finetune.score(
        nlbench.Fitted(None, None, source), nlbench.Truth(problem.test, None), context
    )
    assert [torch.equal(each, original) for each in weights] == [True, False]
    assert torch.equal(source.network.stages["first"][1].weight, original)
    assert metrics["accuracy"] > 0.9


def test_images_adapt_in_size_and_channels_and_vectors_do_not():
    red = np.broadcast_to(np.array([255, 0, 0], np.uint8), (2, 4, 6, 3))
    assert np.array_equal(grey := adapt_inputs(red, (8, 3, 1)), np.full((2, 8, 3, 1), 76))
    assert np.array_equal(adapt_inputs(grey, (2, 2, 3)), np.full((2, 2, 2, 3), 76))
    with pytest.raises(nlbench.Unsupported, match="cannot be adapted"):
        adapt_inputs(red, (72,))


def test_mean_average_precision_can_rank():
    results = quick(methods="gce", evaluations="test:rank=map", seeds=2)
    means = results.table.groupby("method")["map"].mean()
    assert results.comparisons.difference[0] == pytest.approx(means.max() - means.min())


def test_calibration_log_loss_and_the_worst_class():
    probabilities = np.array([[0.9, 0.1], [0.9, 0.1], [0.7, 0.3], [0.42, 0.58], [0.0, 1.0]])
    labels = np.array([0, 1, 0, 1, 1])
    metrics = compute_metrics(
        probabilities, nlbench.Truth(nlbench.Samples(probabilities, labels), None)
    )
    assert metrics["ece"] == pytest.approx((2 * abs(0.5 - 0.9) + 0.3 + 0.42 + 0) / 5)
    assert metrics["log_loss"] == pytest.approx(log_loss(labels, probabilities))
    assert metrics["worst_recall"] == pytest.approx(2 / 3)


def test_a_report_ranks_by_any_declared_metric(cli):
    table = quick(methods="gce,label-smoothing", seeds=2, evaluations="test,detection").table
    means = table.groupby("method").mean(numeric_only=True)
    for name, is_ascending in (
        ("ece", True),
        ("log_loss_early_stopped", True),
        ("worst_recall", False),
    ):
        [ranking] = nlbench.report("results", rank_by=name).leaderboard.rankings
        expected = means[name].sort_values(ascending=is_ascending, kind="stable")
        assert [each.score.mean for each in ranking.standings] == pytest.approx(expected.tolist())
        assert (ranking.metric, ranking.test) == (name, "seeds")
    assert "ECE (%), lowest first" in cli("report", "results", "--rank-by", "ECE")[1]
    assert "did you mean 'log_loss'" in cli("report", "results", "--rank-by", "logloss")[2]
