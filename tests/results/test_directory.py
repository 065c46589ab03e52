from pathlib import Path

import pandas as pd
import pytest

import nlbench
from nlbench.commands.report import rank_results
from nlbench.results.result_set import ResultSet
from nlbench.results.selection import View
from tests.helpers import quick, read_curves, rows, write

NAN = float("nan")


def add(time, accuracies, out="results", **columns):
    table = rows(
        accuracies, **{"fingerprint": "f", "setup_hash": "s", "recorded": str(time)} | columns
    )
    return rank_results(ResultSet(table), Path(out), View()).table


def superseded():
    return pd.read_csv("results/superseded.csv").accuracy.fillna(-1).tolist()


def test_a_later_run_adds_and_a_repeat_counts_once():
    add(1, {"a": [0.1, 0.2]})
    add(2, {"b": [1 / 3]})
    assert add(3, {"a": [0.1, 0.2]}).accuracy.tolist() == [0.1, 0.2, 1 / 3]
    assert not Path("results/superseded.csv").exists()


def test_the_newest_fingerprint_counts_in_every_cell_and_an_old_one_can_return(capfd):
    add(1, {"a": [0.1]}, noise="x")
    add(2, {"a": [0.2]}, noise="y")
    assert add(3, {"a": [0.3]}, noise="x", fingerprint="g").accuracy.tolist() == [0.3]
    assert sorted(superseded()) == [0.1, 0.2]
    assert capfd.readouterr().err.startswith("1 earlier rows (1 of a) were made with another")
    assert add(4, {"a": [0.1]}, noise="x").accuracy.tolist() == [0.1, 0.2]
    assert superseded() == [0.3]


@pytest.mark.parametrize("column", ["fingerprint", "setup_hash", "labels_hash", "data_hash"])
def test_a_failed_row_supersedes_nothing(column, capfd):
    add(1, {"a": [0.1, 0.2]}, **{column: "old"})
    assert add(2, {"a": [NAN]}, **{column: "old"}).accuracy.tolist() == [0.1, 0.2]
    table = add(3, {"a": [NAN] * 3}, **{column: "new"})
    assert table.accuracy.fillna(-1).tolist() == [0.1, 0.2, -1]
    assert "keeps the earlier rows of a; the new ones have no score" in capfd.readouterr().err


def test_a_failed_row_of_an_earlier_version_is_superseded():
    add(1, {"a": [NAN, NAN]}, fingerprint="old")
    assert add(2, {"a": [0.1]}, fingerprint="new").status.tolist() == ["ok"]


@pytest.mark.parametrize(
    ("column", "difference"),
    [("labels_hash", "noisy labels"), ("data_hash", "data"), ("setup_hash", "version of")],
)
def test_rows_that_differ_in_their_conditions_never_pair(column, difference):
    add(1, {"a": [0.1]}, **{column: "old"})
    add(2, {"b": [0.2]}, out="other", **{column: "new"})
    with pytest.raises(nlbench.UsageError, match=f"results and other differ in their {difference}"):
        nlbench.report("results", "other")
    assert add(3, {"b": [0.2]}, **{column: "new"}).method.tolist() == ["b"]
    assert superseded() == [0.1]


def test_a_merge_keeps_everything_and_counts_a_duplicate_once():
    quick(methods="nld", out="a")
    quick(methods="gce", out="b", noise="uniform:0.4,weak-labeller")
    nlbench.report("a", "b", "a", out="merged", methods="gce")
    assert len(nlbench.report("merged").table) == 5
    assert len(read_curves("merged")) == 10
    assert '"transition"' in Path("merged/notes.jsonl").read_text()
    assert len(list(Path("merged/labels").iterdir())) == 1


def test_text_stays_text_in_a_spreadsheet_and_reads_back_the_same():
    names = ["=HYPERLINK(1)", "-x", "'=y", "007", "NA", 'a,"b"; c', 'C:\\dir\\", x']
    add(1, {name: [0.5] for name in names}, fingerprint="1234e567")
    assert "\nd,,,n,0,'=HYPERLINK(1)," in Path("results/results.csv").read_text()
    table = nlbench.report("results").table
    assert (table.method.tolist(), table.fingerprint[0]) == (names, "1234e567")


def test_a_newer_format_is_neither_read_nor_written_to():
    write("results/format.json", '{"format": 3}')
    for attempt in (lambda: nlbench.report("results"), lambda: quick(methods="ce")):
        with pytest.raises(
            nlbench.UsageError, match="has format 3, and this nlbench reads up to 2"
        ):
            attempt()


def test_a_metric_keeps_its_spelling():
    for time, name in enumerate("abc"):
        table = add(time, {name: [NAN]}, status="ok", metric="F1 score", **{"F1 score": time / 10})
    assert table["F1 score"].tolist() == [0, 0.1, 0.2]
