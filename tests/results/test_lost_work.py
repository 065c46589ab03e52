"""No command destroys a file that it did not write, or one that a person has edited."""

import os
import shutil
import stat
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_wine

import nlbench
from tests.helpers import QUICK_FLAGS, quick, write

WINE = load_wine(as_frame=True).frame
FORMAT_1 = Path(__file__).with_name("format-1")


def read_backups(directory="results"):
    return {path.name: path.read_text() for path in Path(directory).glob("backups/*")}


@pytest.mark.parametrize("name", ["leaderboard.md", "comparisons.csv", "notes.jsonl", "names.json"])
def test_a_directory_with_a_foreign_file_is_refused_before_training(name, cli, computed):
    path = write(f"mine/{name}", "my own")
    for command in (["run", "--debug", *QUICK_FLAGS], ["report", FORMAT_1]):
        status, _, err = cli(*command, "--out", "mine")
        assert (status, f"{path} is not nlbench's" in err) == (2, True)
    assert (path.read_text(), computed) == ("my own", [])


def test_each_edit_of_a_table_is_backed_up_and_nothing_else_is(capfd):
    quick(methods="ce")
    for text, spec in (("first", "gce"), ("second", "sce")):
        write("results/leaderboard.tex", text)
        quick(methods=spec)
    assert read_backups() == {"leaderboard.1.tex": "first", "leaderboard.2.tex": "second"}
    assert "leaderboard.2.tex" in capfd.readouterr().err
    assert "sce" in Path("results/leaderboard.tex").read_text()


def test_an_edited_figure_is_backed_up_when_stale_figures_are_deleted():
    quick(methods="ce")
    nlbench.report("results", out="results")
    edited = write(next(Path("results/figures").glob("curves-*.svg")), "retouched")
    quick(methods="gce")
    assert read_backups() == {f"{edited.stem}.1.svg": "retouched"}
    assert not list(Path("results/figures").iterdir())


def test_a_table_with_no_recorded_checksum_is_backed_up():
    shutil.copytree(FORMAT_1, "results")
    write("results/leaderboard.md", "perhaps edited")
    nlbench.report("results", out="results", figures=False)
    assert read_backups()["leaderboard.1.md"] == "perhaps edited"


def test_suspects_keeps_a_reviewers_notes():
    for epochs in (1, 2):
        table = nlbench.suspects(WINE, folds=2, epochs=epochs, debug=True).table
    assert read_backups() == {}
    write("results/suspects.csv", reviewed := table.assign(note="checked").to_csv(index=False))
    nlbench.suspects(WINE, folds=2, epochs=2, debug=True)
    assert read_backups() == {"suspects.1.csv": reviewed}


def test_predict_replaces_only_its_own_unedited_output(cli):
    WINE.to_csv("wine.csv", index=False)
    WINE[:5].to_csv("few.csv", index=False)
    quick(dataset="wine.csv", methods="ce")
    nlbench.export("results", "ce", "model")
    for path in map(Path, ("results/results.csv", "few.csv", "model")):
        content = path.read_bytes()
        assert cli("predict", "model", "wine.csv", "--out", path)[0] == 2
        assert path.read_bytes() == content
    for source in ("wine.csv", "few.csv"):
        assert cli("predict", "model", source, "--out", "labels.csv")[0] == 0
    assert (len(pd.read_csv("labels.csv")), read_backups(".")) == (5, {})
    write("labels.csv", edited := Path("labels.csv").read_text() + "5,corrected,1\n")
    assert cli("predict", "model", "few.csv", "--out", "labels.csv")[0] == 0
    assert read_backups(".") == {"labels.1.csv": edited}


@pytest.mark.parametrize("name", ["results.csv", "superseded.csv", "curves.csv", "noise.jsonl"])
@pytest.mark.parametrize("removed_bytes", [2, 9, 40])
def test_a_truncated_file_is_refused_and_the_advice_repairs_it(name, removed_bytes, cli):
    path = shutil.copytree(FORMAT_1, Path("results")) / name
    lines = path.read_text().splitlines(keepends=True)
    os.truncate(path, path.stat().st_size - removed_bytes)
    for command in (["report", "results"], ["run", "--debug", *QUICK_FLAGS]):
        status, out, err = cli(*command)
        assert (status, out) == (2, "")
        assert all(part in err for part in (str(path), f"line {len(lines)}", "delete that line"))
    path.write_text("".join(lines[:-1]))
    assert cli("report", "results")[0] == 0


def test_a_foreign_file_needs_no_final_line_break_but_needs_a_whole_last_row():
    text = "dataset,noise,method,accuracy,seed\nd,n,a,0.912,0\nd,n,a,0.934,1"
    assert nlbench.report(write("rows.csv", text)).table.accuracy.tolist() == [0.912, 0.934]
    with pytest.raises(nlbench.UsageError, match="line 3, has 4 of 5 cells"):
        nlbench.report(write("rows.csv", text[:-4]))


@pytest.mark.parametrize(("umask", "expected"), [(0o002, 0o664), (0o027, 0o640)])
def test_stored_and_exported_files_follow_the_umask(umask, expected):
    original = os.umask(umask)
    try:
        quick(methods="ce")
        nlbench.export("results", "ce", "model")
    finally:
        os.umask(original)
    files = [Path("model"), Path("results/results.csv"), *Path("store").glob("*/*.safetensors")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {expected}


def test_a_file_that_is_truncated_within_its_header_is_refused():
    os.truncate(shutil.copytree(FORMAT_1, Path("results")) / "results.csv", 120)
    with pytest.raises(nlbench.UsageError, match="may be truncated: its last row, on line 1,"):
        nlbench.report("results")


def test_a_column_of_notes_in_the_results_is_ignored_and_backed_up():
    expected = quick(methods="ce").table.accuracy[0]
    write(
        "results/results.csv",
        edited := pd.read_csv("results/results.csv").assign(comment="odd").to_csv(index=False),
    )
    assert quick(methods="gce").table.accuracy[0] == expected
    assert read_backups() == {"results.1.csv": edited}
