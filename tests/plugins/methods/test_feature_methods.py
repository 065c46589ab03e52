"""The properties that all methods on fixed features share, and their shared helpers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler, normalize

import nlbench
from nlbench_plugins.backbones.frozen import Frozen
from nlbench_plugins.methods import _hoc, _linear, _neighbours
from nlbench_plugins.methods._features import Scaler
from nlbench_plugins.methods.knn import NearestNeighbours
from tests.helpers import method, quick
from tests.plugins.methods.feature_helpers import create_blobs, fit_method

SPECS = [
    "boosted-trees:iterations=10",
    "knn",
    "linear-probe:c=1",
    "noisy-lda:ridge=0.1",
    "simifeat:c=1:iterations=10",
    "wann",
    "wann:projection=none",
]


@pytest.fixture(autouse=True)
def shorten_hoc(monkeypatch):
    monkeypatch.setattr(_hoc, "STEP_COUNT", 20)


@pytest.mark.parametrize("spec", SPECS)
def test_suspicion_finds_wrong_labels_despite_duplicates_and_no_validation(spec):
    samples, truth = create_blobs(90)
    indices = np.tile(np.arange(90), 8)
    plugin = fit_method(spec, samples.take(indices))
    assert roc_auc_score((samples.labels != truth)[indices], plugin.suspicion()) > 0.9


@pytest.mark.parametrize("labels", [[2], [2, 2, 2], [0, 2], [0, 0, 2, 2]])
@pytest.mark.parametrize("spec", SPECS)
def test_tiny_training_set_never_predicts_an_absent_class(spec, labels):
    validation, _ = create_blobs(9)
    train = nlbench.Samples(validation.inputs[: len(labels)], np.array(labels))
    plugin = fit_method(spec, train, validation=validation)
    probabilities = plugin.predict(validation.inputs)
    assert probabilities.sum(1) == pytest.approx(1)
    assert probabilities[:, np.unique(labels)].sum(1) == pytest.approx(1)
    assert plugin.suspicion().shape == (len(labels),)
    assert np.isfinite(plugin.suspicion()).all()


@pytest.mark.parametrize("spec", SPECS)
def test_exported_model_predicts_the_true_classes(spec):
    samples, truth = create_blobs()
    frame = pd.DataFrame(samples.inputs, columns=list("abcde"))
    source = frame.assign(label=samples.labels)
    nlbench.run(dataset=source, methods=spec, seeds=1, epochs=1, out="results", debug=True)
    nlbench.export("results", spec, "model", source=source)
    predicted = nlbench.load_model("model").predict(frame).label.astype(int)
    assert (predicted == truth).mean() > 0.9


class RowSums(nlbench.Encoder):
    def weights(self, download):
        return Path(__file__)

    def encode(self, images, device, bfloat16):
        return images.sum((2, 3)).astype(np.float32)


class FrozenRowSums(Frozen):
    name = "frozen-row-sums"
    model: str = ""

    def encoder(self):
        return RowSums()


@pytest.mark.parametrize(
    ("spec", "backbone", "expected_width"),
    [("knn", "mlp:width=16", 64), ("elr+knn", "mlp:width=16", 16), ("knn", FrozenRowSums, 8)],
    ids=["pixels", "trained", "frozen"],
)
def test_gets_pixels_or_the_features_of_the_backbone(spec, backbone, expected_width, monkeypatch):
    widths, fit = set(), NearestNeighbours.fit

    def record_width(self, data):
        widths.add(data.train.inputs[0].size)
        fit(self, data)

    monkeypatch.setattr(NearestNeighbours, "fit", record_width)
    table = quick(methods=f"{spec}:k=5", backbone=backbone, recipe="validation=0").table
    assert set(table.status) == {"ok"}
    assert widths == {expected_width}


@pytest.mark.parametrize("spec", ["noisy-lda", "wann"])
def test_covariance_of_too_many_features_is_unsupported(spec):
    with pytest.raises(nlbench.Unsupported, match="at most 8192 features, but got 12288"):
        method(spec).check(nlbench.Setting((3, 64, 64), 10, None))


@pytest.mark.parametrize(("width", "expected"), [(15, False), (16, True)])
def test_auto_scaling_uses_unit_length_from_16_features(width, expected):
    assert Scaler.from_inputs(np.ones((2, width), np.float32), "auto").has_unit_length == expected


def test_scaler_matches_scikit_learn():
    images = np.random.default_rng(0).integers(0, 256, (20, 2, 2, 1), np.uint8)
    images[:, 0, 0] = 77
    pixels = images.reshape(20, 4) / 255
    expected = {
        "raw": pixels,
        "centred": pixels - pixels.mean(0),
        "standard": StandardScaler().fit_transform(pixels),
        "unit": normalize(pixels),
    }
    for scaling, features in expected.items():
        actual = Scaler.from_inputs(images, scaling).transform(images)
        np.testing.assert_allclose(actual, features, atol=1e-5)


@pytest.mark.parametrize("k", [4, 40])
def test_chunked_search_matches_brute_force_and_excludes_the_own_group(k, monkeypatch):
    monkeypatch.setattr(_neighbours, "MAX_CHUNK_ELEMENTS", 7 * 30)
    features, groups = create_blobs(30)[0].inputs, np.arange(30).clip(max=18)
    distances = cdist(features, features, "sqeuclidean")
    masked = np.where(groups[:, None] == groups, np.inf, distances)
    results = _neighbours.find_training_neighbours(features, groups, k)
    for actual, matrix in zip(results, (distances, masked), strict=True):
        expected = np.sort(np.pad(matrix, ((0, 0), (0, 10)), constant_values=np.inf))[:, :k]
        np.testing.assert_allclose(actual.squared_distances, expected, atol=1e-4)
        selected = np.take_along_axis(matrix, actual.indices, axis=1)
        np.testing.assert_array_equal(selected[actual.is_present], expected[actual.is_present])


@pytest.mark.parametrize("spec", ["knn", "wann"])
def test_stored_training_probabilities_match_a_new_search(spec):
    samples, _ = create_blobs()
    plugin = fit_method(spec, samples)
    np.testing.assert_allclose(
        plugin.predict(samples.inputs)[:-1], plugin.predict(samples.inputs[:-1])
    )


@pytest.mark.parametrize(
    ("selection", "min_count", "expected_sizes", "expected_class"),
    [("pooled", 90, [50], 1), ("pooled", 105, [50, 40, 40], 1), ("folds", 1, [40] * 5, 0)],
)
def test_selector_scores_the_validation_split_and_then_folds(
    selection, min_count, expected_sizes, expected_class, monkeypatch
):
    monkeypatch.setattr(_linear, "MIN_HELD_OUT_COUNT", min_count)
    inputs, sizes = create_blobs(140)[0].inputs, []
    train = nlbench.Samples(inputs[:50], np.zeros(50, int))
    validation = nlbench.Samples(inputs[50:], np.ones(90, int))

    def fit_constant_models(samples, settings):
        sizes.extend([len(samples)] * (len(settings) > 1))
        return {each: _linear.LinearModel(np.zeros((5, 2)), np.eye(2)[each]) for each in settings}

    data = nlbench.NoisyData(train, validation, 2, nlbench.stream())
    scaler = Scaler.from_inputs(inputs, "raw")
    selector = _linear.ModelSelector(
        fit_constant_models, [0, 1], data, scaler, "accuracy", selection
    )
    assert (sizes, selector.setting) == (expected_sizes, expected_class)
