"""The rewritten convolutions, against PyTorch's own in float64."""

import copy

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint

import nlbench
from nlbench.training import convolutions
from nlbench.training.convolutions import accelerate_convolutions
from tests.helpers import quick, write

# The arguments of nn.Conv2d, and the input's (N, H, W).
REWRITTEN = {
    "one position": ((6, 8, 3, 1, 1), (5, 1, 1)),
    "two by two": ((6, 8, 3, 1, 1), (5, 2, 2)),
    "one sample": ((6, 8, 3, 1, 1), (1, 2, 2)),
    "strided": ((6, 8, 3, 2, 1), (5, 2, 2)),
    "oblong": ((6, 8, (3, 7), 1, (1, 3)), (5, 1, 4)),
    "unpadded": ((6, 8, 2), (5, 2, 2)),
    "pointwise": ((6, 8, 1), (5, 1, 1)),
    "grouped": ((6, 9, 3, 1, 1, 1, 3), (5, 2, 2)),
    "depthwise": ((6, 6, 5, 1, 2, 1, 6), (5, 2, 2)),
    "depth multiplier": ((6, 12, 3, 1, 1, 1, 6), (5, 2, 1)),
    "one channel": ((1, 1, 3, 1, 1), (5, 2, 2)),
    "winograd": ((128, 130, 3, 1, 1), (23, 8, 12)),
    "winograd with partial tiles": ((128, 128, 3, 1, 1), (32, 7, 11)),
    "winograd with one tile": ((64, 96, 3, 1, 1), (64, 4, 4)),
    "winograd five by five": ((20, 50, 5), (32, 12, 12)),
    "winograd with an oblong kernel": ((64, 64, (5, 3), 1, (2, 0)), (32, 8, 6)),
}
UNCHANGED = {
    "pointwise on four positions": ((6, 8, 1), (5, 2, 2)),
    "padding beyond the kernel": ((6, 8, 3, 1, 2), (5, 2, 2)),
    "dilated": ((6, 8, 3, 1, 2, 2), (5, 2, 2)),
    "same": ((6, 8, 3, 1, "same"), (5, 2, 2)),
    "reflected": ((6, 8, 3, 1, 1, 1, 1, True, "reflect"), (5, 2, 2)),
    "empty batch": ((6, 8, 3, 1, 1), (0, 2, 2)),
    "too small to repay the overhead": ((16, 32, 3, 1, 1), (128, 4, 4)),
    "wide with few samples": ((128, 128, 3, 1, 1), (2, 8, 8)),
    "wide and strided": ((128, 128, 3, 2, 1), (16, 8, 8)),
}
CASES = REWRITTEN | UNCHANGED


def create_case(name, memory_format=torch.channels_last):
    """The accelerated layer, its float64 original, and an input."""
    torch.manual_seed(0)
    arguments, (count, *size) = CASES[name]
    layer = nn.Conv2d(*arguments).to(memory_format=memory_format)
    original = copy.deepcopy(layer).double()
    accelerate_convolutions(layer)
    maps = torch.randn(count, layer.in_channels, *size).to(memory_format=memory_format)
    return layer, original, maps


def assert_same_results(function, name, **options):
    layer, original, maps = create_case(name, **options)
    results = function(layer, maps), function(original, maps.double())
    for actual, expected in zip(*results, strict=True):
        assert actual.shape == expected.shape
        assert (actual - expected).norm() <= 2e-5 * expected.norm()


def compute_gradients(layer, maps, forward=nn.Module.__call__, **options):
    outputs = forward(layer, maps.requires_grad_()).mul_(2)  # In place, as a ReLU often is.
    return outputs, *torch.autograd.grad(
        outputs.sin().sum(), [maps, *layer.parameters()], **options
    )


@pytest.mark.parametrize("memory_format", [torch.channels_last, torch.contiguous_format])
@pytest.mark.parametrize("name", CASES)
def test_outputs_and_gradients_are_the_originals(name, memory_format, monkeypatch):
    if name in REWRITTEN:
        monkeypatch.delattr(convolutions, "conv2d")
    else:
        monkeypatch.delattr(convolutions, "convolve_by_winograd")
    assert_same_results(compute_gradients, name, memory_format=memory_format)


def compute_second_derivatives(layer, maps):
    _, gradient, *_ = compute_gradients(layer, maps, create_graph=True)
    return torch.autograd.grad(gradient.square().sum(), [maps, layer.weight])


def compute_functional_gradient(layer, maps):
    return [torch.func.grad(lambda each: layer(each).sin().sum())(maps)]


def compute_tangent(layer, maps):
    with forward_ad.dual_level():
        return [forward_ad.unpack_dual(layer(forward_ad.make_dual(maps, maps.cos()))).tangent]


def compute_checkpointed_gradients(layer, maps):
    return compute_gradients(layer, maps, lambda *pair: checkpoint(*pair, use_reentrant=False))


@pytest.mark.parametrize("name", ["grouped", "depthwise", "winograd"])
@pytest.mark.parametrize(
    "function",
    [
        compute_second_derivatives,
        compute_functional_gradient,
        compute_tangent,
        compute_checkpointed_gradients,
    ],
)
def test_other_forms_of_differentiation_agree(name, function):
    assert_same_results(function, name)


@pytest.mark.parametrize("name", ["two by two", "grouped", "depthwise"])
def test_autocast_gives_bfloat16(name):
    layer, original, maps = create_case(name)
    with torch.autocast("cpu", torch.bfloat16):
        outputs = layer(maps)
    assert outputs.dtype == torch.bfloat16
    torch.testing.assert_close(outputs.double(), original(maps.double()), rtol=0.03, atol=0.03)


def test_a_subclass_keeps_its_own_convolution():
    class Negated(nn.Conv2d):
        def _conv_forward(self, maps, weight, bias):
            return -super()._conv_forward(maps, weight, bias)

    layer, maps = Negated(2, 3, 1), torch.randn(4, 2, 1, 1)
    expected = layer(maps)
    accelerate_convolutions(layer)
    assert torch.equal(layer(maps), expected)


def test_a_copy_uses_its_own_weights_and_keeps_its_type_and_state():
    layer, original, maps = create_case("two by two")
    duplicate = copy.deepcopy(layer)
    for parameter in duplicate.parameters():
        nn.init.zeros_(parameter)
    assert not duplicate(maps).any()
    assert type(layer) is nn.Conv2d
    torch.testing.assert_close(layer.state_dict(), original.float().state_dict(), rtol=0, atol=0)


GROUPED_BACKBONE = """
from torch import nn
import nlbench

class Grouped(nlbench.Backbone):
    name = "grouped"
    groups: int = 2
    def build(self, shape, classes):
        layers = nn.Conv2d(1, 4, 7), nn.Conv2d(4, 4, 3, padding=1, groups=self.groups)
        return nlbench.Network({"body": nn.Sequential(*layers)}, 4, classes)
"""


def test_automatic_precision_is_float32_for_grouped_convolutions_on_a_cpu(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    plugin = write("grouped.py", GROUPED_BACKBONE)

    def run_with(precision, backbone):
        settings = {"precision": precision, "out": precision, "device": "cpu", "epochs": 1}
        table = quick(methods="ce", backbone=backbone, plugin=plugin, **settings).table
        return table.assign(precision=table.environment.str.split("-").str[1]).set_index("backbone")

    automatic = run_with("auto", "grouped,grouped:groups=1")
    assert automatic.precision.to_dict() == {"grouped": "float32", "grouped:groups=1": "bfloat16"}
    explicit = {each: run_with(each, "grouped").iloc[0] for each in ("float32", "bfloat16")}
    assert explicit["bfloat16"].precision == "bfloat16"
    assert explicit["bfloat16"].log_loss != explicit["float32"].log_loss
    assert automatic.log_loss["grouped"] == explicit["float32"].log_loss
    nlbench.export("auto", "ce", "model", backbone="grouped", plugin=[plugin])
    assert len(list(plugin.parent.glob("store/train/*"))) == 3
