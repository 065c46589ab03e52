"""Pins of the plugins that need pretrained weights. Seeded random weights replace the real ones."""

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from torchvision.models import alexnet

import nlbench
from tests.helpers import REGISTRY

pytestmark = pytest.mark.pinned

IMAGES = (255 * nlbench.stream("images").random((2, 12, 12, 3))).astype(np.uint8)
ADVICE = "if this change is intended, raise the plugin's version and record the new values here"


def draw_weights(network):
    """Independent of the libraries' initialisers, which may change."""
    state = network.state_dict()
    for name, weight in state.items():
        if weight.ndim > 1:
            values = nlbench.stream(name).random(weight.shape, np.float32) - 0.5
            weight.copy_(torch.from_numpy(values) * (24 / weight[0].numel()) ** 0.5)
        elif name.endswith("bias"):
            weight.zero_()
    return state


def encode_images(encoder, weights_file, monkeypatch):
    monkeypatch.setattr(type(encoder), "weights", lambda self, download: weights_file)
    return encoder.encode(IMAGES, torch.device("cpu"), False)


def summarise_vectors(vectors):
    return (vectors @ (nlbench.stream("projection").random(vectors.shape[1]) - 0.5)).tolist()


def test_frozen(tmp_path, monkeypatch):
    backbone = REGISTRY.build_plugin("backbone", "frozen:resnet10t:size=32")
    save_file(draw_weights(timm.create_model("resnet10t")), file := tmp_path / "model.safetensors")
    vectors = encode_images(encoder := backbone.encoder(), file, monkeypatch)
    features = nlbench.Model([backbone.build(vectors.shape[1:], 3)]).outputs(vectors).features
    actual = summarise_vectors(vectors) + summarise_vectors(features.numpy())
    assert (backbone.version, encoder.version) == (1, 1)
    assert actual == pytest.approx([6.2040, 6.0654, 1.3446, 1.3449], rel=1e-3), ADVICE


def test_finetuned(tmp_path, monkeypatch):
    backbone = REGISTRY.build_plugin("backbone", "finetuned:resnet10t:size=32")
    save_file(draw_weights(timm.create_model("resnet10t")), file := tmp_path / "model.safetensors")
    monkeypatch.setattr(type(backbone.source), "weights", lambda self, download: file)
    backbone.load_pretrained_weights(network := backbone.build((3, 12, 12), 3))
    actual = [summarise_vectors(tap)[0] for tap in nlbench.Model([network]).taps(IMAGES).values()]
    assert backbone.version == 1
    assert actual == pytest.approx([0, 0, 0], rel=1e-3), ADVICE


def test_sentence_features(tmp_path):
    """A directory without modules.json is mean-pooled, as each text is here on its own."""
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "short", "longer", "text"]
    tokenizer = BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    network = BertModel(BertConfig(vocab_size=len(words), num_hidden_layers=1, **sizes)).eval()
    draw_weights(network)
    for part in (tokenizer, network):
        part.save_pretrained(tmp_path / "encoder")
    texts = np.array(["short", "longer longer text unknown", "", "short text"], object)
    states = (network(**tokenizer(text, return_tensors="pt")).last_hidden_state for text in texts)
    expected = torch.nn.functional.normalize(torch.cat([each.mean(1) for each in states]))
    encoder = REGISTRY.build_plugin("backbone", "frozen:./encoder").encoder()
    actual = encoder.encode(texts, torch.device("cpu"), False)
    assert encoder.version == 1
    assert actual == pytest.approx(expected.detach().numpy(), abs=1e-5), ADVICE
    assert encoder.encode(texts, torch.device("cpu"), True) == pytest.approx(actual, abs=0.05)


def test_alexnet_features(tmp_path, monkeypatch):
    encoder = REGISTRY.build_plugin("method", "ir-shallow:inputs=alexnet").encoder()
    torch.save(draw_weights(alexnet()), file := tmp_path / "alexnet.pth")
    actual = summarise_vectors(encode_images(encoder, file, monkeypatch))
    assert encoder.version == 1
    assert actual == pytest.approx([-85.551, -103.933], rel=1e-3), ADVICE
