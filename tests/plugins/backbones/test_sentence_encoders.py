"""Which encoder a name of `frozen` selects, and which files identify a sentence encoder."""

from pathlib import Path

import pytest

import nlbench
from nlbench_plugins.backbones import _sentence_transformers
from tests.helpers import REGISTRY, write

pytest.importorskip("huggingface_hub")


def build_encoder(model):
    return REGISTRY.build_plugin("backbone", f"frozen:{model}").encoder()


@pytest.mark.parametrize(
    ("name", "modality", "model"),
    [
        ("MiniLM", "text", "sentence-transformers/all-MiniLM-L6-v2"),
        ("all-mpnet-base-v2", "text", "all-mpnet-base-v2"),
        ("LaBSE", "text", "LaBSE"),
        ("intfloat/e5-small-v2", "text", "intfloat/e5-small-v2"),
        ("./minilm", "text", "./minilm"),
        ("dinov2-small", "image", "vit_small_patch14_dinov2.lvd142m"),
        ("timm/resnet18.a1_in1k", "image", "resnet18.a1_in1k"),
    ],
)
def test_name_selects_the_encoder(name, modality, model):
    encoder = build_encoder(name)
    assert (encoder.modality, encoder.model) == (modality, model)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mini-lm", "did you mean 'minilm'"),
        ("dinov2-smal", "did you mean 'dinov2-small'"),
        ("minilm:size=64", "size applies to images"),
        ("./absent", "is not a directory with a model's weights"),
    ],
)
def test_invalid_name_is_refused(name, message):
    with pytest.raises(nlbench.UsageError, match=message):
        build_encoder(name).weights(download=False)


@pytest.mark.parametrize("weights_file", ["model.safetensors", "pytorch_model.bin"])
def test_model_is_identified_by_the_files_that_determine_its_vectors(weights_file):
    expected = ["1_Pooling/config.json", "config.json", weights_file, "vocab.txt"]
    for name in (*expected, "pytorch_model.bin", "README.md", "onnx/config.json", ".git/a.txt"):
        write(f"encoder/{name}", "")
    files = build_encoder("./encoder").weights(download=False)
    assert files == [Path("encoder", name) for name in expected]


def test_absent_model_is_downloaded_only_on_request(monkeypatch):
    def download_snapshot(repository, local_files_only, **patterns):
        if not local_files_only:
            write(f"hub/{repository}/model.safetensors", "")
        return f"hub/{repository}"

    monkeypatch.setattr(_sentence_transformers, "snapshot_download", download_snapshot)
    with pytest.raises(nlbench.MissingData, match="hf download sentence-transformers/LaBSE"):
        build_encoder("LaBSE").weights(download=False)
    expected = Path("hub/sentence-transformers/LaBSE/model.safetensors")
    assert build_encoder("LaBSE").weights(download=True) == [expected]
