"""Models that are refitted on all rows, and the default comparison on own tables."""

import numpy as np
import pandas as pd
import pytest

import nlbench
from tests.helpers import write

RECORDER = """
import nlbench

class Recorder(nlbench.TrainingMethod):
    name = "recorder"
    def start(self):
        with open("seen.txt", "w") as file:
            print(self.run.epochs, *self.run.labels.bincount().tolist(), file=file)
"""


@pytest.fixture
def frame():
    """100 cats and 100 dogs. The first 20 cats are labelled as dogs."""
    truth = np.repeat(["cat", "dog"], 100)
    inputs = np.random.default_rng(0).normal(size=(200, 3)) + 3 * (truth == "dog")[:, None]
    table = pd.DataFrame(inputs, columns=[*"abc"])
    table = table.assign(label=np.where(table.index < 20, "dog", truth), verified=truth)
    table.to_csv("pets.csv", index=False)
    return table


def run_pets(**settings):
    return nlbench.run(dataset="pets.csv", seeds=1, epochs=8, debug=True, **settings)


@pytest.mark.processes
def test_a_refit_trains_on_every_row_with_corrected_labels_for_the_chosen_epochs(frame, cli):
    run_pets(methods="recorder", plugin=write("recorder.py", RECORDER))
    notes = pd.read_json("results/notes.jsonl", lines=True).set_index("method")
    arguments = ("--method", "recorder", "--plugin", "recorder.py", "--out", "model", "--refit")
    status, output, _ = cli("export", "results", *arguments)
    assert status == 0
    assert np.loadtxt("seen.txt").tolist() == [notes.best_epoch["recorder"], 100, 100]
    assert "trained again on 200 samples. It has no test score" in output
    assert "is of a model trained on 144" in output


@pytest.mark.parametrize(("method", "sample_count"), [("linear-probe", 200), ("rog", 180)])
@pytest.mark.processes
def test_a_refitted_classifier_predicts_each_class_probability(method, sample_count, frame):
    run_pets(methods=method)
    model = nlbench.export("results", method, "model", refit=True)
    assert model.info["sample_count"] == sample_count
    table = model.predict(frame, probabilities=True)
    assert table.columns.tolist() == ["id", "label", "confidence", "p_cat", "p_dog"]
    assert (table.label == frame.verified).mean() > 0.97
    assert (table.p_cat + table.p_dog).to_numpy() == pytest.approx(1, abs=1e-5)
    assert ((table.p_dog > 0.5) == (table.label == "dog")).all()


def test_a_row_with_added_noise_is_not_refitted(frame):
    run_pets(methods="ce", noise="uniform:0.2")
    with pytest.raises(nlbench.UsageError, match="choose a row with --noise none"):
        nlbench.export("results", "ce", "model", refit=True)


def test_own_tables_are_compared_with_simple_learners_unless_methods_are_named(frame):
    def list_methods(**settings):
        return {title.split()[0] for title in nlbench.dry_run(seeds=1, **settings).to_run}

    defaults = {"ce", "decode", "rog"}
    assert list_methods(dataset="pets.csv") == defaults | {"boosted-trees", "linear-probe"}
    assert list_methods(dataset="pets.csv", methods="decode,rog") == defaults
    assert list_methods() == defaults


def test_export_accepts_the_spec_as_it_was_given_to_run(frame):
    run_pets(methods="gce:q=0.7")
    assert nlbench.export("results", "gce:q=0.7", "model").info["method"] == "gce"
