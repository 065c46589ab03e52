from typing import ClassVar

import torch
from torch import Tensor, nn

import nlbench
from nlbench_plugins.backbones._images import split_into_stages, validate_image_shape

GROWTH_RATE = 12


class DenseNet(nlbench.Backbone):
    """Three dense blocks. torchvision's have no inner taps, and always use bottlenecks."""

    recipe = {"optimiser": "sgd", "lr": 0.1, "weight_decay": 1e-4, "epochs": 300, "batch": 64}
    layers_per_block: ClassVar[int]
    is_bc: ClassVar[bool]
    """Whether this is DenseNet-BC: bottleneck layers, and transitions that halve the width."""

    def build(self, shape: tuple[int, ...], classes: int) -> nlbench.Network:
        channels, _, _ = validate_image_shape(self, shape, min_side=8)
        width = 2 * GROWTH_RATE if self.is_bc else 16
        layers: list[nn.Module] = [nn.Conv2d(channels, width, 3, padding=1, bias=False)]
        for block in range(3):
            if block:
                transition_width = width // 2 if self.is_bc else width
                layers += [*build_bn_relu_conv(width, transition_width, 1), nn.AvgPool2d(2)]
                width = transition_width
            last_block_start = len(layers)
            for _ in range(self.layers_per_block):
                layers.append(DenseLayer(width, self.is_bc))
                width += GROWTH_RATE
        layers += [nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
        ends = {"layer6": last_block_start + 6, "layer11": last_block_start + 11, "final": None}
        return nlbench.Network(split_into_stages(layers, ends), width, classes)


class DenseNet40(DenseNet):
    """DenseNet-40 with growth rate 12 (Huang et al., 2017)."""

    name, version = "densenet40", 1
    aliases = ("densenet-40",)
    layers_per_block = 12
    is_bc = False


class DenseNet100(DenseNet):
    """DenseNet-BC-100 with growth rate 12 (Huang et al., 2017)."""

    name, version = "densenet100", 1
    aliases = ("densenet-100",)
    layers_per_block = 16
    is_bc = True


class DenseLayer(nn.Sequential):
    def __init__(self, width: int, bottleneck: bool) -> None:
        bottleneck_layers = build_bn_relu_conv(width, 4 * GROWTH_RATE, 1) if bottleneck else []
        in_channels = 4 * GROWTH_RATE if bottleneck else width
        super().__init__(*bottleneck_layers, *build_bn_relu_conv(in_channels, GROWTH_RATE, 3))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, super().forward(x)], dim=1)


def build_bn_relu_conv(in_channels: int, out_channels: int, kernel_size: int) -> list[nn.Module]:
    convolution = nn.Conv2d(
        in_channels, out_channels, kernel_size, padding=kernel_size // 2, bias=False
    )
    return [nn.BatchNorm2d(in_channels), nn.ReLU(inplace=True), convolution]
