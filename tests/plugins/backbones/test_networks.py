import sys

import numpy as np
import pytest
import torch

import nlbench
from nlbench.testing.problems import generate_dataset
from nlbench_plugins.backbones._pretrained import AlexNetFeatures
from tests.helpers import REGISTRY, quick

CIFAR = (3, 32, 32)


def build_network(spec, shape, classes=10):
    with torch.device("meta"):
        return REGISTRY.build_plugin("backbone", spec).build(shape, classes)


@pytest.mark.parametrize(
    ("spec", "shape", "classes", "published", "tolerance"),
    [
        ("lenet", (1, 28, 28), 10, 431_080, 0),  # Caffe's
        ("mlp", (784,), 10, 784 * 256 + 256 + 2570, 0),
        ("alexnet", (3, 224, 224), 1000, 61_100_840, 0),  # torchvision's
        ("resnet18", CIFAR, 10, 11_173_962, 0),
        ("resnet34", CIFAR, 10, 21_282_122, 0),
        # The papers round these to the last digit shown.
        ("preact-resnet18", CIFAR, 10, 11.17e6, 5e3),
        ("resnet44", CIFAR, 10, 0.66e6, 5e3),
        ("densenet40", CIFAR, 10, 1.0e6, 5e4),
        ("densenet100", CIFAR, 10, 0.8e6, 5e4),
        ("cnn9", CIFAR, 10, 4.4e6, 5e4),
    ],
)
def test_parameter_counts(spec, shape, classes, published, tolerance):
    count = sum(weight.numel() for weight in build_network(spec, shape, classes).parameters())
    assert abs(count - published) <= tolerance


@pytest.mark.parametrize(
    ("spec", "widths"),
    [
        ("densenet100", {"layer6": 222, "layer11": 282, "final": 342}),
        ("resnet34", {"block14": 512, "block15": 512, "block16": 512}),
        ("cnn9", {"conv7": 512, "conv8": 256, "conv9": 128}),
    ],
)
def test_taps_match_the_rog_paper(spec, widths):
    taps = build_network(spec, CIFAR).taps(torch.empty(2, *CIFAR, device="meta"))
    assert {name: tap.shape[1] for name, tap in taps.items()} == widths


@pytest.mark.parametrize("shape", [(1, 8, 8), (1, 28, 28), (3, 33, 47), (3, 96, 96)], ids=str)
def test_every_backbone_adapts_to_the_input_shape(shape):
    for name in {registered.plugin.name for registered in REGISTRY.list_entries("backbone")} - {
        "finetuned",
        "frozen",
    }:
        assert build_network(name, shape, 7)(
            torch.empty(2, *shape, device="meta")
        ).logits.shape == (2, 7)


def test_frozen_features_are_extracted_once_and_shown_as_a_privilege(computed):
    pytest.importorskip("timm")
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(try_to_load_from_cache("timm/resnet18.a1_in1k", "model.safetensors"), str):
        pytest.skip(
            "the weights are absent: run `hf download timm/resnet18.a1_in1k model.safetensors`"
        )
    settings = {
        "backbone": "frozen:resnet18.a1_in1k:size=32",
        "dataset": "digits:train=300",
        "epochs": 30,
    }
    table = quick(methods="gce,rog,ir-shallow", noise="none,pair:0.2", seeds=2, **settings).table
    assert computed.count(("Encode", None)) == 2
    assert table.privileges.str.contains("pretrained").all()
    assert table.accuracy.min() > 0.4


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(nlbench.UsageError, match="pip install timm"):
        quick(backbone="frozen:dinov2-small")


def test_ir_shallow_takes_alexnet_features_within_the_cell(monkeypatch, tmp_path):
    from torchvision.models import alexnet

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    with pytest.raises(nlbench.MissingData, match=r"save https://.* as .*alexnet-owt"):
        AlexNetFeatures().weights(download=False)
    # Random weights in the publisher's file replace the real ones.
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    torch.save(
        (network := alexnet()).state_dict(), tmp_path / "hub/checkpoints/alexnet-owt-7be5be79.pth"
    )
    grey = np.full((1, 8, 8, 1), 128, np.uint8)
    image = (128 / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    network.classifier[-1] = torch.nn.Identity()
    expected = network.eval()(image.view(1, 3, 1, 1).expand(1, 3, 224, 224)).detach().numpy()
    assert AlexNetFeatures().encode(grey, torch.device("cpu"), False) == pytest.approx(
        expected, abs=1e-5
    )

    class Few(nlbench.Dataset):
        name = "few"

        def load(self, data_directory):
            return generate_dataset(2, 10)

    table = quick(methods="ir-shallow:inputs=alexnet", dataset=Few, noise="none").table
    assert table.privileges.tolist() == ["", "pretrained transition-matrix"]
    assert table.backbone.nunique() == 1
