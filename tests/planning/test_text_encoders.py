"""Texts reach a text encoder with their own samples, in runs and in exported models."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlbench
from nlbench.commands.workspace import open_workspace
from nlbench.inputs.suite import Suite
from tests.helpers import quick, write

PLUGIN = [Path(__file__).with_name("text_plugins.py")]
SETTINGS = {"backbone": "marks", "plugin": PLUGIN, "methods": "ce", "noise": "none", "epochs": 5}
MARKS = {"a": "!", "b": "#", "c": "%"}
LABELS = np.random.default_rng(0).choice(list(MARKS), 120)
TEXTS = [f"story w{i % 11} of day d{i % 13} {MARKS[label]}" for i, label in enumerate(LABELS)]


@pytest.fixture(autouse=True)
def input_files(isolated, monkeypatch):
    for module in ("inputs.texts", "planning.encoding"):
        monkeypatch.setattr(f"nlbench.{module}.CHUNK_SIZE", 50)
    write("weights.txt", "first")
    write_reuters_files(TEXTS)


def write_reuters_files(texts, labels=LABELS):
    lines = [f"{label}\t{text}\n" for label, text in zip(labels, texts, strict=True)]
    write("data/reuters-r8/r8-train-all-terms.txt", "".join(lines[:90]))
    write("data/reuters-r8/r8-test-all-terms.txt", "".join(lines[90:]))


def load_problem(**settings):
    """Return the encoded training inputs, their true classes, and the encoded test inputs."""
    with open_workspace(Suite.from_settings(None, SETTINGS | {"debug": True} | settings)) as space:
        problem = space.create_plan()[0].trial.fit.problem
        space.executor.execute([t for t, _ in problem.inputs.chunks + problem.test_inputs.chunks])
        context = space.executor.create_task_context("cpu")
        truth = context.read_record(problem.labels).arrays["truth"]
        return problem.inputs.load_array(context), truth, problem.test_inputs.load_array(context)


@pytest.mark.parametrize(
    ("subset", "noise"),
    [
        ("", "uniform:0.4"),
        (":train=30", "none"),
        (":imbalance_ratio=4", "none"),
        (":holdout=1", "open-set:0.3"),
        (":holdout=1", "web:clean=3"),
    ],
)
def test_each_sample_has_its_own_text(subset, noise):
    inputs, truth, test_inputs = load_problem(dataset=f"reuters{subset}", noise=noise)
    assert (truth < 0).any() == ("holdout" in subset)
    # An open-set sample has the class -1, and the mark of the last class.
    assert np.array_equal(inputs, np.eye(3)[truth])
    test_labels = [each for each in LABELS[90:] if each != "c" or "holdout" not in subset]
    assert np.array_equal(test_inputs, np.array(test_labels)[:, None] == list(MARKS))


def test_texts_and_weights_identify_rows_and_labels_cause_no_extraction(computed):
    def run_benchmark():
        computed.clear()
        [row] = quick(dataset="reuters", **SETTINGS).table.itertuples()
        return row, computed.count(("EncodeTexts", None))

    first, chunk_count = run_benchmark()
    assert (first.accuracy, first.privileges, chunk_count) == (1, "pretrained", 3)
    write_reuters_files(TEXTS, np.roll(LABELS, 1))
    assert run_benchmark()[1] == 0
    write_reuters_files([f"{TEXTS[0]}!", *TEXTS[1:]])
    edited, chunk_count = run_benchmark()
    assert (edited.data_hash, chunk_count) == (first.data_hash, 1)
    write("weights.txt", "second")
    reweighted, chunk_count = run_benchmark()
    assert chunk_count == 3
    assert len({first.setup_hash, edited.setup_hash, reweighted.setup_hash}) == 3


def test_data_without_texts_is_refused():
    with pytest.raises(nlbench.UsageError, match="marks needs texts, and digits has none"):
        quick(**SETTINGS)
    write("data/twitter-pos/oct27.train", "".join(f"w{i}\t{i % 2}\n" for i in range(20)))
    for name in ("dev", "test"):
        write(f"data/twitter-pos/oct27.{name}", "w1\t1\n")
    noise = "open-set:0.3:source=twitter-pos:source.vocabulary=10"
    table = quick(dataset="reuters:vocabulary=10", **SETTINGS | {"noise": f"none,{noise}"}).table
    assert table.status.tolist() == ["ok", "skipped"]
    assert "has no texts for them" in table.reason[1]


@pytest.mark.parametrize("dataset", ["reuters:holdout=1", "hausa"])
def test_dry_run_plans_with_or_without_the_files(dataset):
    nlbench.dry_run(dataset=dataset, **SETTINGS | {"noise": "open-set:0.3"})
    assert not list(Path("store").rglob("*.safetensors"))


def test_other_columns_follow_the_vector_and_share_unit_length():
    amounts, regions = np.tile([1, 5, 5, 1], 30), np.tile(["north", "south"], 60)
    split = np.repeat(["train", "test"], [100, 20])
    columns = {"amount": amounts, "text": TEXTS, "region": regions, "label": LABELS, "split": split}
    inputs, _, _ = load_problem(dataset=pd.DataFrame(columns))
    others = np.column_stack([(amounts - 3) / 2, regions == "north", regions == "south"])
    expected = np.hstack([LABELS[:, None] == list(MARKS), others / np.sqrt(2)])
    assert inputs == pytest.approx(expected[:100])


@pytest.mark.slow
def test_exported_models_predict_from_texts_and_other_columns():
    amounts = np.random.default_rng(1).choice([1, 5], 120)
    labels = np.where(amounts == 5, "large", LABELS)
    table = pd.DataFrame({"text": TEXTS, "amount": amounts, "label": labels})
    table.to_csv("stories.csv", index=False)
    new = pd.DataFrame({"text": ["new #", "new %", "new %"], "amount": [1, 1, 5]})
    for dataset, source, expected in (
        ("stories.csv", new, ["b", "c", "large"]),
        ("reuters", new, ["b", "c", "c"]),
        ("reuters", ["new !"], ["a"]),
    ):
        quick(dataset=dataset, out="results", **SETTINGS | {"epochs": 30})
        nlbench.export("results", "ce", "model.safetensors", plugin=PLUGIN, dataset=dataset)
        model = nlbench.load_model("model.safetensors", PLUGIN)
        assert model.predict(source).label.tolist() == expected


@pytest.mark.slow
def test_suspects_ranks_by_the_encoded_texts():
    labels = np.where(np.arange(120) < 4, np.where(LABELS == "a", "b", "a"), LABELS)
    table = pd.DataFrame({"text": TEXTS, "label": labels})
    found = nlbench.suspects(table, backbone="marks", plugin=PLUGIN, debug=True)
    assert set(found.table.id[:4]) == {"0", "1", "2", "3"}
