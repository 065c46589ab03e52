from pathlib import Path

import pytest

import nlbench
from tests.helpers import numbers, quick, write

SUITE = """
methods = ["rog", { name = "decode", centres = 2 }]
noise = "pair:0.2"
seeds = [7]
epochs = 1
out = "here"

[[grid]]
backbone = "linear"
recipe = { name = "adam", batch = 32 }

[[grid]]
dataset = { name = "digits", train = 200 }
backbone = "mlp"
noise = ["none"]
"""


def test_a_suite_file_has_several_grids_and_flags_override_it():
    suite = write("suites/suite.toml", SUITE)
    table = nlbench.run(suite, debug=True).table
    assert Path("suites/here/results.csv").is_file()
    assert set(table.method) == {"ce", "rog", "decode:centres=2"}
    assert set(zip(table.dataset, table.backbone, table.noise, table.seed, strict=True)) == {
        ("digits", "linear", "pair:0.2", 7),
        ("digits:train=200", "mlp", "none", 7),
    }
    assert table.recipe[0].startswith("adam:lr=0.001:")
    assert table.recipe[0].endswith(":epochs=1:batch=32:augment=none")
    overridden = nlbench.run(suite, debug=True, noise="uniform:0.1", methods="ce", out="b").table
    assert overridden.noise.tolist() == ["uniform:0.1"] * 2


def test_a_recorded_recipe_reproduces_its_cell():
    first = quick(methods="ce", recipe="lr=0.02:augment=crop")
    assert numbers(quick(methods="ce", recipe=first.table.recipe[0], epochs=None)).equals(
        numbers(first)
    )


def test_a_file_saved_on_windows_reads_the_same():
    Path("suite.toml").write_bytes(b"\xef\xbb\xbf" + SUITE.replace("\n", "\r\n").encode())
    assert nlbench.dry_run("suite.toml").rows == 6


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('method = "rog"', "did you mean 'methods'"),
        ("[[grid]]\njobs = 2", r"unknown \[\[grid\]\] setting 'jobs'"),
        ("methods = rog", "is not TOML"),
        ("methods = [{ q = 1 }]", "needs a name"),
        ("methods = [3]", "3 is not a method"),
        ("methods = []", "methods"),
        ("seeds = 999999999", "from 1 to 1000 seeds"),
        ('shard = "4/3"', "I from 1 to N"),
    ],
)
def test_a_bad_suite_file_names_the_cause(text, cause):
    with pytest.raises(nlbench.UsageError, match=cause):
        nlbench.dry_run(write("suite.toml", text))


@pytest.mark.processes
def test_shards_train_nothing_twice_and_a_report_names_what_is_missing(computed, monkeypatch):
    settings = {"methods": "rog,gce,gce+rog,coteaching:rate=estimated", "seeds": 2}
    for number in (1, 2, 3):
        monkeypatch.setenv("NLBENCH_CACHE", f"store{number}")
        quick(**settings, shard=f"{number}/3", out=f"shard{number}")
    assert [kind for kind, _ in computed].count("Train") == 6
    assert numbers(nlbench.report("shard1", "shard2", "shard3")).equals(numbers(quick(**settings)))
    partial = nlbench.report("shard1")
    held = partial.table.method.value_counts()
    problems = {each.method: each.problems for each in partial.leaderboard.rankings[0].standings}
    assert len(problems) == 5
    assert all(problems[m] == f"{2 - held.get(m, 0)} missing" for m in problems if held.get(m) != 2)
    assert 0 < len(partial.table) < 10
