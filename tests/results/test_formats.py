"""What results format 2 holds, and how format 1 becomes it."""

import base64
import io
import json
import os
import shutil
from compression import zstd
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlbench
from nlbench.outputs import OutputDirectory
from nlbench.results.directory import read_directory
from tests.helpers import QUICK, quick, read_compressed_log, read_curves, write

FORMAT_1, FORMAT_2 = (Path(__file__).with_name(f"format-{number}") for number in (1, 2))


def read_contents(path):
    """The file's bytes, from its compressed successor if it has one."""
    compressed = path.with_name(f"{path.name}.zst")
    return zstd.decompress(compressed.read_bytes()) if compressed.exists() else path.read_bytes()


def assert_holds_all_of(stored, directory):
    for file in (path for path in stored.rglob("*") if path.is_file()):
        name = file.relative_to(stored).as_posix().removesuffix(".zst")
        expected, actual = read_contents(stored / name), read_contents(directory / name)
        if name.endswith(".csv"):
            before, after = (pd.read_csv(io.BytesIO(each)) for each in (expected, actual))
            pd.testing.assert_frame_equal(after[before.columns], before, check_exact=True)
        elif name != "format.json":
            assert actual == expected


@pytest.mark.parametrize(
    ("stored", "statuses"),
    [(FORMAT_1, {"ok": 14, "failed": 4, "skipped": 2}), (FORMAT_2, {"ok": 36})],
    ids=["format 1", "format 2"],
)
def test_a_stored_directory_opens_whole(stored, statuses):
    results = nlbench.report(stored, out="copy", figures=False)
    assert results.table.status.value_counts().to_dict() == statuses
    assert_holds_all_of(stored, Path("copy"))
    assert "| mAP |" in Path("copy/leaderboard.md").read_text()


@pytest.mark.parametrize("write_count", range(1, 16, 2))
def test_a_migration_in_place_can_stop_at_any_write(write_count, monkeypatch):
    directory, write_file = shutil.copytree(FORMAT_1, Path("results")), OutputDirectory.write_file
    remaining = iter(range(write_count))

    def write_or_stop(*arguments):
        if next(remaining, None) is None:
            raise KeyboardInterrupt
        return write_file(*arguments)

    monkeypatch.setattr(OutputDirectory, "write_file", write_or_stop)
    with pytest.raises(KeyboardInterrupt):
        nlbench.report(directory, out=directory, figures=False)
    monkeypatch.setattr(OutputDirectory, "write_file", write_file)
    nlbench.report(directory, out=directory, figures=False)
    assert_holds_all_of(FORMAT_1, directory)
    assert json.loads((directory / "format.json").read_text()) == {"format": 2}
    assert not (directory / "curves.csv").exists()


def test_format_1s_tuning_log_becomes_a_column():
    directory = shutil.copytree(FORMAT_1, Path("results"))
    fingerprint = pd.read_csv(directory / "results.csv").fingerprint[0]
    write(
        directory / "tuning.jsonl", json.dumps({"fingerprint": fingerprint, "untuned": "u"}) + "\n"
    )
    rows = read_directory(directory).rows
    assert rows.untuned_fingerprint.tolist() == [
        "u" if each == fingerprint else "" for each in rows.fingerprint
    ]


def test_an_equivalent_hash_pairs_with_its_successor_and_keeps_its_text(computed, monkeypatch):
    table = quick(methods="gce").table
    hashes = [*table.fingerprint, table.setup_hash[0]]
    text = Path("results/results.csv").read_text()
    for each in hashes:
        text = text.replace(each, f"old-{each}")
    write("results/results.csv", text)
    write(
        "results/equivalents.jsonl",
        "".join(json.dumps({"hash": f"old-{each}", "successor": each}) + "\n" for each in hashes),
    )
    monkeypatch.setenv("NLBENCH_CACHE", "empty store")
    computed.clear()
    table = quick(methods="gce,sce", keep=True).table
    assert [spec for kind, spec in computed if kind == "Train"] == ["sce"]
    assert table.setup_hash.str.startswith("old-").tolist() == [True, True, False]
    quick(methods="ce", out="other")
    assert len(nlbench.report("results", "other").table) == 3


def test_outcomes_give_back_both_accuracies_and_survive_a_merge():
    for number in (1, 2):
        nlbench.run(
            **QUICK | {"epochs": 12, "methods": "gce,rog", "debug": True},
            shard=f"{number}/2",
            out=str(number),
        )
    table = nlbench.report("1", "2", out="merged", figures=False).table
    [test_set] = read_compressed_log("merged", "test_sets")
    outcomes = {each["outcomes_hash"]: each for each in read_compressed_log("merged", "outcomes")}
    labels = np.array(test_set["labels"])
    assert len(table) == len(outcomes) == 3
    for row in table.itertuples():
        last, early_stopped = (
            np.unpackbits(
                np.frombuffer(base64.b64decode(outcomes[row.outcomes_hash][name]), np.uint8),
                count=len(labels),
            )
            for name in ("last", "early_stopped")
        )
        assert (last.mean(), early_stopped.mean()) == (row.accuracy, row.accuracy_early_stopped)
        assert (
            np.mean([last[labels == label].mean() for label in range(10)]) == row.balanced_accuracy
        )


def test_an_evaluation_declares_each_metrics_label_unit_and_direction():
    class Errors(nlbench.Evaluation):
        name, metric = "errors", "error"
        metrics = {
            "error": nlbench.Metric("test error", "%", higher_is_better=False),
            "latency": nlbench.Metric("latency", "ms", higher_is_better=False),
        }

        def score(self, fitted, truth, context):
            return {"error": 0.125, "latency": 3.5, "undeclared": 1}

    quick(methods="ce", evaluations=Errors)
    text = str(nlbench.report("results").leaderboard)
    assert "Ranked by test error (%), lowest first" in text
    assert "| test error | latency | seeds |" in text
    assert "| 12.5 | 3.5 |" in text


def test_a_shorter_training_under_the_same_version_leaves_no_stale_epochs():
    class Variable(nlbench.TrainingMethod):
        name, version = "variable", 1

        def fit(self, trainer):
            return trainer.train(self, epochs=epoch_counts.pop())

    epoch_counts = [1, 3]
    for _ in range(2):
        quick(methods=Variable)
    assert read_curves("results").method.tolist().count("variable") == 1


@pytest.mark.parametrize("name", ["curves.csv.zst", "outcomes.jsonl.zst"])
def test_a_truncated_compressed_file_is_refused_and_the_advice_repairs_it(name):
    quick(methods="ce")
    expected = (path := Path("results", name)).read_bytes()
    os.truncate(path, len(expected) - 3)
    with pytest.raises(nlbench.UsageError, match=f"{name} is damaged.*or delete it"):
        nlbench.report("results")
    path.unlink()
    quick(methods="ce")
    assert path.read_bytes() == expected


def test_the_newest_declaration_of_each_metric_counts():
    class Declared(nlbench.Evaluation):
        name, version, metric, higher_is_better = "declared", 1, "error", False

        def score(self, fitted, truth, context):
            return {"error": 0.25}

    for unit in ("%", "", "%"):
        Declared.metrics = {"error": nlbench.Metric("error", unit)}
        results = quick(methods="ce", evaluations=Declared)
    assert "Ranked by error (%), lowest first" in str(results.leaderboard)


def test_a_malformed_equivalent_is_named():
    quick(methods="ce")
    write("results/equivalents.jsonl", '{"old": "a", "new": "b"}')
    with pytest.raises(nlbench.UsageError, match=r"each line of equivalents\.jsonl must be"):
        nlbench.report("results")
