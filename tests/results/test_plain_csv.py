from pathlib import Path

import pytest

import nlbench

CLEAN = """dataset,noise,seed,method,accuracy
cifar,sym 20,0,Ours,0.915
cifar,sym 20,1,Ours,0.92
cifar,sym 20,0,CE,0.8
cifar,sym 20,1,CE,0.85
"""
PERCENT = (
    CLEAN.replace("0.915", "91.5").replace("0.92", "92").replace("0.85", "85").replace("0.8", "80")
)


def report(text, **view):
    Path("rows [1].csv").write_bytes(text.encode())
    return nlbench.report("rows [1].csv", **view)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "My results\n\n" + CLEAN.replace("\n", "\n\n") + ",,,,\n",
        "Results, May,,,\n" + CLEAN,
        CLEAN.replace("accuracy", "Accuracy").replace("method", "METHOD"),
        "".join(f"{n or ''},{line},x\n" for n, line in enumerate(CLEAN.splitlines())),
        PERCENT,
        PERCENT.replace("\n", "%\n").replace("accuracy%", "accuracy"),
        CLEAN + "cifar,sym 20,1,CE,0.85\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_result(text):
    table = report(text).table
    assert table.method.tolist() == ["Ours", "Ours", "CE", "CE"]
    assert table.accuracy.tolist() == pytest.approx([0.915, 0.92, 0.8, 0.85])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (CLEAN.splitlines()[0], "no result rows"),
        (CLEAN.replace("seed", "run"), "has no column seed"),
        (CLEAN.replace("0.92", "92"), "mixes percentages"),
        (CLEAN.replace("0.92", "good"), "'good' in the column accuracy is not a number"),
        (CLEAN.replace("0.92", "-0.1"), "not from 0 to 1"),
        (CLEAN.replace(",1,Ours", ",mean,Ours"), "'mean' in the column seed"),
        (CLEAN.replace(",1,Ours", ",0.5,Ours"), "not a whole number"),
        (CLEAN.replace(",1,Ours", ",0,Ours"), "Ours has two different accuracies"),
        (CLEAN.replace("1,CE", "1,"), "a row has no method"),
    ],
)
def test_a_bad_file_names_the_cause(text, cause):
    with pytest.raises(nlbench.UsageError, match=cause):
        report(text)


def test_an_empty_accuracy_is_a_failure_and_not_a_zero():
    [ranking] = report(CLEAN.replace("0.92", "")).leaderboard.rankings
    assert (ranking.standings[0].score.mean, ranking.standings[0].problems[:8]) == (
        0.915,
        "1 failed",
    )


def test_selection_ignores_case_and_suggests():
    assert set(report(CLEAN, methods="ours").table.method) == {"Ours"}
    with pytest.raises(nlbench.UsageError, match="unknown noise 'sym 2'; did you mean 'sym 20'"):
        report(CLEAN, noise="sym 2")
    with pytest.raises(nlbench.UsageError, match="no accuracy_early_stopped"):
        report(CLEAN, rank_by="early-stopped")
