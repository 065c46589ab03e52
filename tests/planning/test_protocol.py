"""What makes a comparison fair."""

import gc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import nlbench
from nlbench_plugins.datasets.digits import Digits
from tests.helpers import numbers, quick


@pytest.mark.processes
def test_order_company_workers_and_store_change_no_number(monkeypatch):
    first = numbers(quick(methods="decode,rog,coteaching", seeds=2, out="first"))
    stored = numbers(quick(methods="decode,rog,coteaching", seeds=2, out="stored"))
    monkeypatch.setenv("NLBENCH_CACHE", "another store")
    other = numbers(quick(methods="coteaching,gce,rog,decode", seeds=2, debug=False, jobs=2))
    pd.testing.assert_frame_equal(first, stored, check_exact=True)
    other = other[other.method != "gce"].reset_index(drop=True)
    pd.testing.assert_frame_equal(first, other, check_exact=True)
    assert first.groupby("seed").labels_hash.nunique().tolist() == [1, 1]
    assert first.labels_hash.nunique() == 2


def test_labels_are_the_same_on_every_machine():
    [row] = quick(methods="ce").table.itertuples()
    assert (row.labels_hash, round(row.noise_rate * 1297)) == ("0ba6bd730670f709", 532)


def test_permuted_test_labels_change_no_prediction_and_no_chosen_epoch():
    class Permuted(Digits):
        name = "permuted"

        def load(self, folder):
            data = super().load(folder)
            return replace(
                data, test=nlbench.Samples(data.test.inputs, np.roll(data.test.labels, 1))
            )

    class Recorder(nlbench.Evaluation):
        name = "recorder"

        def score(self, fitted, truth, context):
            seen.append(np.stack([fitted.last.test, fitted.early_stopped.test]))
            return {"accuracy": float((fitted.last.test.argmax(1) == truth.test.labels).mean())}

    recorded, accuracies = [], []
    for dataset in (Digits, Permuted):
        seen = []
        settings = {"methods": "decode,rog,ir-shallow", "epochs": 5, "out": dataset.name}
        accuracies.append(quick(dataset=dataset, evaluations=Recorder, **settings).table.accuracy)
        recorded.append(sorted(each.tobytes() for each in seen))
    assert recorded[0] == recorded[1]
    assert len(recorded[0]) == 4
    assert accuracies[0].min() > 0.5 > accuracies[1].max()


def reachable_arrays(root):
    """Every array that can be reached through attributes and containers."""
    queue, seen = [root], set()
    for item in queue:
        if id(item) not in seen and not callable(item):
            seen.add(id(item))
            if isinstance(item, np.ndarray):
                yield item
                queue.append(item.base)
            else:
                queue += gc.get_referents(item)


def test_a_method_is_given_no_truth_no_test_data_and_no_undeclared_privilege():
    class Snoop(nlbench.TrainingMethod):
        name = "snoop"

        def fit(self, trainer):
            arrays.extend(reachable_arrays(trainer))
            for privilege in ("noise_rate", "transition", "trusted"):
                with pytest.raises(PermissionError, match="declare privileges"):
                    getattr(trainer.data, privilege)
            trained = trainer.train(self)
            shared = trainer.data.train
            assert self.run.inputs.source.data_ptr() == shared.source.ctypes.data
            assert (shared.source.flags.owndata, "inputs" in vars(shared)) == (False, False)
            return trained

    arrays = []
    quick(methods=Snoop)
    assert {len(array) for array in arrays if array.ndim == 4} == {1297}
    labels = [a for a in arrays if a.dtype == np.int64 and a.max() < 10]
    assert sorted(map(len, labels)) == [129, 1168]


def test_privileges_are_the_truth_unless_withheld_or_unknown():
    class Privileged(nlbench.StandaloneMethod):
        name = "privileged"
        privileges = ("noise-rate", "transition-matrix", "trusted-subset")

        def fit(self, data):
            given.append(data)

        def predict(self, inputs):
            return np.full((len(inputs), 10), 0.1)

    def privileges(plugin, noise):
        return quick(methods=plugin, noise=noise, out=f"r{len(given)}").table.privileges[1]

    given = []
    assert privileges(Privileged, "pair:0.3") == "noise-rate transition-matrix trusted-subset"
    data = given[0]
    assert data.transition[4, 4:6].tolist() == [0.7, 0.3]
    assert data.noise_rate == pytest.approx(0.3, abs=0.03)
    assert len(data.trusted.rows) == 117
    assert set((data.train.labels[data.trusted.rows] - data.trusted.labels) % 10) == {0, 1}
    assert privileges(Privileged(rate="estimated"), "pair:0.3").startswith("estimated-noise-rate t")
    assert given[1].noise_rate != data.noise_rate
    assert privileges(Privileged, "open-set:0.3").startswith("estimated-transition-matrix noise")


def test_tuning_chooses_on_validation_and_evaluates_only_the_choice(computed):
    tuned = quick(methods="gce,sce:beta=0.5", tune=4, out="tuned").table.set_index("method")
    assert tuned.trials.to_dict() == {"ce": 4, "gce": 4, "sce:beta=0.5": 4}
    assert [kind for kind, _ in computed].count("Evaluate") == 3
    tried = [spec for kind, spec in computed if kind == "Train"]
    assert all(":beta=0.5" in spec for spec in tried if spec.startswith("sce"))

    computed.clear()
    each = quick(methods=[spec for spec in tried if spec.startswith("gce")]).table[1:]
    assert {kind for kind, _ in computed} == {"Evaluate"}
    best = each.loc[each.validation_accuracy.idxmax()]
    assert each.validation_accuracy.nunique() > 1
    assert tuned.loc["gce", ["tuned", "accuracy"]].tolist() == [best.method, best.accuracy]


def test_a_post_hoc_method_is_refitted_on_the_early_stopped_checkpoint():
    table = quick(methods="rog,ir-shallow", epochs=25, backbone="mlp").table.set_index("method")
    assert table["map"]["rog"] != table.map_early_stopped["rog"]
    assert table["map"]["ir-shallow"] == table.map_early_stopped["ir-shallow"]
