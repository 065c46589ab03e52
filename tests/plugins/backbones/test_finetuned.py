"""`finetuned:MODEL`. Random weights in the publisher's format replace the real ones."""

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from safetensors.torch import save_file

import nlbench
from nlbench_plugins.backbones._timm import TimmFeatures
from tests.helpers import REGISTRY, quick

timm = pytest.importorskip("timm")

SETTINGS = {"backbone": "finetuned:test_resnet:size=16", "dataset": "digits:train=60", "epochs": 1}


@pytest.fixture
def write_weights(tmp_path, monkeypatch):
    path = tmp_path / "pretrained.safetensors"
    monkeypatch.setattr(TimmFeatures, "weights", lambda self, download: path)

    def write_model(name):
        save_file((model := timm.create_model(name).eval()).state_dict(), path)
        return model

    return write_model


@pytest.mark.parametrize(
    ("name", "tap_names"),
    [("test_resnet", ["stage3", "stage4"]), ("test_vit", ["stage4", "stage5"])],
)
def test_network_is_the_pretrained_one_with_its_own_normalisation(write_weights, name, tap_names):
    model, backbone = write_weights(name), REGISTRY.build_plugin("backbone", f"finetuned:{name}")
    configuration, grey = model.pretrained_cfg, torch.rand(2, 1, 160, 160)
    mean, deviation = (torch.tensor(configuration[key]).view(3, 1, 1) for key in ("mean", "std"))
    expected = model.forward_head(model.forward_features((grey - mean) / deviation), True)
    backbone.load_pretrained_weights(network := backbone.build((1, 160, 160), 3).eval())
    network.set_input_statistics(torch.tensor([0.9]), torch.tensor([0.01]))
    taps = network.taps(grey)
    assert list(taps) == [*tap_names, "features"]
    assert torch.allclose(taps["features"], expected, atol=1e-5)
    assert torch.allclose(network(grey).features, expected, atol=1e-5)


def test_weights_are_a_privilege_and_identify_rows_and_trainings(write_weights, computed):
    write_weights("test_resnet")
    first = quick(methods="knn", **SETTINGS).table
    write_weights("test_resnet")
    second = quick(methods="ce", **SETTINGS).table
    # A standalone method on pixels uses no network.
    assert first.privileges.tolist() == ["pretrained", ""]
    assert first.setup_hash[0] != second.setup_hash[0]
    assert computed.count(("Train", "ce")) == 2


@pytest.mark.slow
def test_all_layers_train_and_the_export_needs_no_pretrained_file(write_weights, tmp_path):
    initial = write_weights("test_resnet").conv1[0].weight.detach().numpy()
    [row] = quick(methods="ce", out="results", **SETTINGS).table.itertuples()
    nlbench.export("results", "ce", "model.safetensors")
    trained = load_file("model.safetensors")["weights/model/0/stages.features.model.conv1.0.weight"]
    assert 0 < np.abs(trained - initial).max() < 1e-3
    (tmp_path / "pretrained.safetensors").unlink()
    test = REGISTRY.build_plugin("dataset", "digits").read(tmp_path).test
    probabilities = nlbench.load_model("model.safetensors").probabilities(test.inputs)
    assert (probabilities.argmax(1) == test.labels).mean() == pytest.approx(row.accuracy)


def test_vectors_are_unsupported():
    with pytest.raises(nlbench.Unsupported, match="finetuned needs images"):
        REGISTRY.build_plugin("backbone", "finetuned:test_resnet").build((20,), 3)
