import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine

import nlbench
from tests.helpers import REGISTRY, image_folder, quick, write

WINE = load_wine(as_frame=True).frame


@pytest.mark.processes
def test_suspects_ranks_every_image_of_every_split_with_a_gallery(cli):
    files = image_folder("images/train") + image_folder("images/test", "test")
    moved = set()
    for file in files[::20]:
        wrong = file.parents[1] / str((int(file.parent.name) + 1) % 3) / f"<b>{file.name}"
        moved.add(file.rename(wrong).as_posix())
    status, out, _ = cli(
        "suspects", "--dataset", "images", "--epochs", 8, "--jobs", 1, "--folds", 3
    )
    table = pd.read_csv("results/suspects.csv")
    assert (status, list(table.columns), len(table)) == (
        0,
        ["id", "label", "suggested", "score", "flagged", "audit", "verified"],
        120,
    )
    assert table.score.is_monotonic_decreasing
    assert set(table.id[:6]) == moved
    assert ((table.label - table.suggested)[:6] % 3 == 1).all()
    assert float(out.split()[3].rstrip("%")) == pytest.approx(5, abs=2)
    page = Path("results/suspects.html").read_text()
    assert (page.count("data:image/jpeg"), page.count("&lt;b&gt;")) == (120, 12)


def test_suspects_scores_out_of_fold_so_a_memoriser_learns_nothing():
    class Memoriser(nlbench.StandaloneMethod):
        name = "memoriser"

        def fit(self, data):
            parts = data.train, data.validation
            self.seen = {x.tobytes() for part in parts for x in part.inputs}

        def predict(self, inputs):
            return np.array(
                [[1, 0, 0] if x.tobytes() in self.seen else [0, 0.5, 0.5] for x in inputs]
            )

    doubled = pd.concat([WINE, WINE[:30]])
    table = nlbench.suspects(doubled, method=Memoriser, debug=True).table
    assert sorted(table.id.astype(int)) == list(range(208))
    assert table.label.astype(int).tolist() == doubled.target.iloc[table.id.astype(int)].tolist()
    assert set(table.suggested) == {"1"}


@pytest.mark.parametrize("spec", ["gce", "dividemix", "decode+rog", "ir-shallow", "ce+ir-shallow"])
def test_an_exported_model_reproduces_the_leaderboards_accuracy(spec, cli, monkeypatch):
    frame = WINE.assign(
        id=[f"w{n}" for n in WINE.index], cask=np.array(["oak", "steel"])[WINE.index % 2]
    )
    frame.to_csv("wine.csv", index=False)
    table = quick(dataset="wine.csv", methods=spec, noise="uniform:0.5", seeds=2, epochs=4).table
    rows = table[table.method == spec]
    assert cli("export", "results", "--method", spec, "--out", "model")[0] == 0
    data = REGISTRY.build_plugin("dataset", "wine.csv").read(None)
    test = frame.set_index("id").loc[data.listing.ids[len(data.train) :]]
    test.drop(columns="target").iloc[:, ::-1].to_csv("new.csv")
    monkeypatch.setenv("NLBENCH_CACHE", "empty store")
    predicted = pd.read_csv(io.StringIO(cli("predict", "model", "new.csv")[1]), index_col="id")
    accuracy = (predicted.label == test.target).mean()
    assert accuracy == rows.accuracy_early_stopped[rows.validation_accuracy.idxmax()] < 1


def test_an_image_model_labels_files_and_arrays():
    files = image_folder("images")
    quick(dataset="images", methods="ce", noise="none,pair:0.1", backbone="small-cnn", epochs=10)
    with pytest.raises(nlbench.UsageError, match=r"add --noise, from none, pair:0\.1"):
        nlbench.export("results", "ce", "model")
    nlbench.export("results", "ce", "model", noise="none")
    model = nlbench.load_model("model")
    table = model.predict("images")
    assert table.label.tolist() == [name.split("/")[0] for name in table.id]
    assert model.predict(files[0]).label[0] == files[0].parent.name
    with pytest.raises(nlbench.UsageError, match=r"takes inputs of shape \(6, 6, 1\)"):
        model.predict(np.zeros((2, 5)))


def test_export_finds_the_model_of_a_run_with_other_threads_and_precision():
    for precision in ("float32", "bfloat16"):
        quick(methods="ce", precision=precision, threads=2, out=precision)
        nlbench.export(precision, "ce", "model")
    assert len(list(Path("store/train").iterdir())) == 2


@pytest.mark.processes
def test_export_refuses_changed_data_and_never_overwrites_another_file(cli):
    WINE.to_csv("wine.csv")
    quick(dataset="wine.csv", methods="ce")
    with pytest.raises(nlbench.UsageError, match=r"wine\.csv exists and is not a model"):
        nlbench.export("results", "ce", "wine.csv")
    assert (
        "would overwrite" in cli("predict", write("model", ""), "wine.csv", "--out", "wine.csv")[2]
    )
    assert "is not a model" in cli("predict", "model", "wine.csv")[2]
    WINE[:-9].to_csv("wine.csv")
    with pytest.raises(nlbench.UsageError, match="has changed"):
        nlbench.export("results", "ce", "other")


def test_export_takes_a_data_frame_again_without_its_readers_parameters():
    frame = load_iris(as_frame=True).frame.rename(columns={"target": "species"}).iloc[:, ::-1]
    quick(dataset=nlbench.dataset(frame, label="species"), methods="ce")
    assert nlbench.export("results", "ce", "model", source=frame).classes == ["0", "1", "2"]
