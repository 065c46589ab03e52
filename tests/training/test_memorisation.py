"""The curves of which labels a training fits and keeps."""

from pathlib import Path

import numpy as np
import pytest
import torch
from pydantic import Field

import nlbench
from nlbench.training import monitor
from tests.helpers import quick, read_curves


class Recorder(nlbench.Evaluation):
    name = "recorder"
    records = []

    def score(self, fitted, truth, context):
        self.records.append((fitted.last.train.argmax(1), truth.wrong))
        return {"accuracy": 0}


class EvenSamples(nlbench.TrainingMethod):
    """Keeps the samples with even indices, in one of three ways."""

    name = "even-samples"
    way: str = Field()

    def fit(self, trainer):
        train = trainer.data.train
        EvenSamples.labels = train.labels
        return trainer.train(
            self, train.take(np.arange(0, len(train), 2)) if self.way == "subset" else None
        )

    def get_epoch_batches(self):
        return self.run.create_batches(torch.arange(0, 1168, 2) if self.way == "batches" else None)

    def loss(self, output, batch):
        if self.way == "weights":
            self.run.log_weights(batch.indices, 0.5 * (batch.indices % 2 == 0))
        return super().loss(output, batch)


@pytest.mark.parametrize(("way", "weight"), [("subset", 1), ("batches", 1), ("weights", 0.5)])
def test_the_curves_match_the_predictions_and_selection(way, weight, monkeypatch):
    monkeypatch.setattr(monitor, "PREDICTED_FRACTION", 1)
    monkeypatch.setattr(Recorder, "records", [])
    quick(methods=EvenSamples(way=way), evaluations=Recorder, noise="pair:0.3", precision="float32")
    curves = read_curves("results").query("epoch == 2").set_index("method")
    last, labels = curves.loc[f"even-samples:{way}"], EvenSamples.labels
    is_wrong = Recorder.records[0][1]
    expected = [
        [
            (predicted == labels)[~is_wrong].mean(),
            (predicted == labels)[is_wrong].mean(),
            (predicted == (labels - 1) % 10)[is_wrong].mean(),
        ]
        for predicted, _ in Recorder.records
    ]
    actual = curves[["right_fitted", "wrong_fitted", "wrong_corrected"]].to_numpy()
    assert np.allclose(sorted(actual.tolist()), sorted(expected), atol=1e-4)
    is_kept = np.arange(len(labels)) % 2 == 0
    assert last.kept_precision == pytest.approx((~is_wrong)[is_kept].mean(), abs=1e-4)
    assert last.kept_recall == pytest.approx(weight * is_kept[~is_wrong].mean(), abs=1e-4)
    assert np.isnan(curves.kept_precision["ce"])


def test_small_loss_selection_is_more_precise_than_chance_and_is_drawn():
    quick(methods="coteaching,jocor,mentornet,decode,dividemix", epochs=12)
    last = read_curves("results").query("epoch == 12 and method != 'ce'")
    assert (last.kept_precision > 0.7).all()
    nlbench.report("results", out="results")
    assert (
        "precision of kept"
        in Path("results/figures/memorisation-digits-mlp-width-16.svg").read_text()
    )


def test_no_method_can_read_the_baselines_memorisation():
    class Reader(nlbench.TrainingMethod):
        name = "reader"

        def needs_baseline(self):
            return True

        def fit(self, trainer):
            keys.update(trainer.baseline.curve[0])
            return trainer.baseline

    keys = set()
    quick(methods=Reader)
    assert keys == {"epoch", "loss", "validation_accuracy"}
