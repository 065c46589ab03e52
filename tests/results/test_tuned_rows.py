"""Tuned and untuned rows of one method are different rows."""

from pathlib import Path

import nlbench
from nlbench.results import directory, figure_data
from nlbench.results.selection import View
from tests.helpers import QUICK, quick, write

PLUGIN = """
import nlbench

class Scaled(nlbench.TrainingMethod):
    name = "scaled"
    tunable = {"scale": (2, 3)}
    scale: float = 1
    def loss(self, output, batch):
        return self.scale * super().loss(output, batch)
"""


def get_scores(results):
    return {each.method: each.score.mean for each in results.leaderboard.rankings[0].standings}


def test_each_number_of_trials_keeps_its_row_and_is_named_in_the_tables():
    tuned = get_scores(quick(methods="gce", tune=4, out="tuned"))
    untuned = get_scores(quick(methods="gce", out="untuned"))
    assert tuned["gce"] != untuned["gce"]
    for trial_count in (4, 1):
        results = quick(methods="gce", tune=trial_count)
    assert get_scores(results) == untuned | {
        f"{name} (4 trials)": score for name, score in tuned.items()
    }
    assert "gce (4 trials)" in Path("results/leaderboard.md").read_text()
    contents = directory.read_directory(Path("results"))
    curves = figure_data.select_curves(View().select_rows(contents).rows, contents)
    assert curves.method.value_counts().to_dict() == dict.fromkeys(get_scores(results), 2)
    assert get_scores(nlbench.report("tuned", "untuned")) == get_scores(results)
    assert len(get_scores(quick(methods="gce", tune=2))) == 6

    assert get_scores(nlbench.report("results", methods="ce,gce")) == untuned
    only_tuned = nlbench.report("results", methods="gce (4 trials)", focus="gce (4 trials)")
    assert get_scores(only_tuned) == {"gce (4 trials)": tuned["gce"]}
    write("results/names.json", '{"gce": "Generalized"}')
    for name, expected in (("gce", untuned["gce"]), ("Generalized (4 trials)", tuned["gce"])):
        assert nlbench.export("results", name, "model").info["accuracy"] == expected


def test_keep_takes_only_the_rows_with_the_same_number_of_trials(monkeypatch):
    quick(methods="gce", tune=2)
    quick(methods="gce")
    monkeypatch.setenv("NLBENCH_CACHE", "empty store")
    kept = [nlbench.dry_run(methods="gce", tune=n, keep=True, **QUICK).kept for n in (1, 2, 3)]
    assert list(map(len, kept)) == [2, 2, 0]


def test_tuned_rows_are_superseded_only_by_other_code():
    quick(methods="scaled", plugin=write("scaled.py", PLUGIN), tune=2)
    assert "scaled (2 trials)" in get_scores(quick(methods="scaled", plugin="scaled.py"))
    write("scaled.py", PLUGIN.replace("self.scale *", "self.scale * 2 *"))
    table = quick(methods="scaled", plugin="scaled.py").table
    assert table.groupby("method").trials.count().to_dict() == {"ce": 1, "scaled": 0}
