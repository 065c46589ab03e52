"""Exported models keep predicting under later versions of nlbench and its libraries."""

import io
import json
import zipfile
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from sklearn import ensemble
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import nlbench
from nlbench.persistence.state import restore_classifier, serialize_state
from tests.helpers import REGISTRY, method, quick, write

FIXTURES = Path(__file__).parent
WINE = load_wine(as_frame=True).frame
LOGISTIC = """
import nlbench
from sklearn.linear_model import LogisticRegression

class Logistic(nlbench.StandaloneMethod):
    name = "logistic"
    def fit(self, data):
        self.model = LogisticRegression().fit(data.train.inputs, data.train.labels)
    def predict(self, inputs):
        return self.model.predict_proba(inputs)
"""


class Wrapper(nlbench.StandaloneMethod):
    name = "wrapper"

    def fit(self, data): ...

    def predict(self, inputs):
        return self.models[0].predict_proba(inputs)


def list_stored_modules(archive):
    modules = set()
    schema = zipfile.ZipFile(io.BytesIO(archive)).read("schema.json")
    json.loads(schema, object_hook=lambda node: modules.add(node.get("__module__") or ""))
    return {module.partition(".")[0] for module in modules}


def read_info(path):
    with safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["nlbench"])


def export_logistic_as_if_from_another_version():
    plugin = write("logistic.py", LOGISTIC)
    WINE.to_csv("wine.csv", index=False)
    quick(dataset="wine.csv", methods="logistic", plugin=plugin)
    nlbench.export("results", "logistic", "model", plugin=[plugin])
    info = read_info("model")
    assert info["versions"]["scikit-learn"] == metadata.version("scikit-learn")
    info["versions"]["scikit-learn"] = "1.2.3"
    save_file(load_file("model"), "model", {"nlbench": json.dumps(info)})


@pytest.mark.parametrize(
    "path",
    sorted(FIXTURES.glob("format-*/*.safetensors")),
    ids=lambda p: f"{p.parent.name}/{p.stem}",
)
def test_a_stored_model_predicts_what_it_did_at_export(path):
    """The models of format 1 were exported under scikit-learn 1.9.1."""
    expected = pd.read_csv(path.with_name("predictions.csv")).query("model == @path.stem")
    model = nlbench.load_model(path, [FIXTURES / "trees.py", FIXTURES / "ensembles.py"])
    actual = model.predict(FIXTURES / "samples.csv")
    assert actual.label.tolist() == expected.label.tolist()
    assert actual.confidence.tolist() == pytest.approx(expected.confidence.tolist(), abs=1e-5)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(max_depth=2),
        ensemble.ExtraTreesClassifier(3, min_samples_leaf=5),
        ensemble.RandomForestClassifier(3),
        ensemble.GradientBoostingClassifier(n_estimators=3),
        ensemble.HistGradientBoostingClassifier(max_iter=3),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_tree_classifiers_are_stored_without_scikit_learn(estimator, class_count):
    inputs, labels = load_wine(return_X_y=True)
    (wrapper := Wrapper()).models = [estimator.fit(inputs, labels % class_count)]
    archive = serialize_state(wrapper, inputs[:5])
    assert "sklearn" not in list_stored_modules(archive)
    restored = restore_classifier(Wrapper(), archive)
    assert restored.predict(inputs) == pytest.approx(estimator.predict_proba(inputs), abs=1e-6)


def test_an_estimator_is_kept_if_predict_needs_its_internals():
    class FirstTree(Wrapper):
        def predict(self, inputs):
            return self.models[0].estimators_[0].predict_proba(inputs)

    inputs, labels = load_wine(return_X_y=True)
    (plugin := FirstTree()).models = [ensemble.RandomForestClassifier(3).fit(inputs, labels)]
    restored = restore_classifier(FirstTree(), serialize_state(plugin, inputs))
    assert restored.predict(inputs).tolist() == plugin.predict(inputs).tolist()


@pytest.mark.processes
def test_built_in_methods_store_no_estimator():
    plugins = [found.plugin for found in REGISTRY.list_entries("method")]
    names = [each.name for each in plugins if not issubclass(each, nlbench.TrainingMethod)]
    quick(dataset=WINE, methods=names)
    for name in names:
        nlbench.export("results", name, "model", source=WINE)
        assert "sklearn" not in list_stored_modules(load_file("model")["classifier"].tobytes())


def test_another_library_version_is_accepted_if_it_predicts_the_same(cli):
    export_logistic_as_if_from_another_version()
    status, out, _ = cli("predict", "model", "wine.csv", "--plugin", "logistic.py")
    assert (status, len(out.splitlines())) == (0, 1 + len(WINE))


@pytest.mark.parametrize(
    ("attribute", "replacement"),
    [
        ("__setstate__", lambda self, state: state["renamed"]),
        ("predict_proba", lambda self, inputs: np.full((len(inputs), 3), 1 / 3)),
    ],
    ids=["cannot-load", "predicts-differently"],
)
def test_an_incompatible_library_version_is_named(attribute, replacement, cli, monkeypatch):
    export_logistic_as_if_from_another_version()
    monkeypatch.setattr(LogisticRegression, attribute, replacement)
    status, out, err = cli("predict", "model", "wine.csv", "--plugin", "logistic.py")
    assert (status, out) == (2, "")
    assert "install scikit-learn 1.2.3, with which it was exported" in err


def test_state_that_could_run_foreign_code_is_refused():
    rog = method("rog")
    rog.hook = Path.unlink
    with pytest.raises(nlbench.UsageError, match="not safe to load"):
        serialize_state(rog, None)
