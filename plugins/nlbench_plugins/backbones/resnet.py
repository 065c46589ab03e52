from typing import ClassVar

from torch import Tensor, nn
from torch.nn.functional import relu
lazy from torchvision.models.resnet import BasicBlock, conv1x1

import nlbench
from nlbench_plugins.backbones._images import split_into_stages, validate_image_shape


class ResNet(nlbench.Backbone):
    """The variant for small images: a 3 x 3 first convolution and no pooling after it.

    The taps are the last three blocks, as in RoG.
    """

    recipe = {"optimiser": "sgd", "lr": 0.1, "weight_decay": 5e-4, "epochs": 200, "batch": 128}
    depths: ClassVar[tuple[int, ...]]
    first_width: ClassVar[int] = 64

    def build(self, shape: tuple[int, ...], classes: int) -> nlbench.Network:
        channels, _, _ = validate_image_shape(self, shape, min_side=8)
        width, blocks = self.first_width, []
        for stage, depth in enumerate(self.depths):
            for index in range(depth):
                stride = 2 if stage and not index else 1
                blocks.append(self.build_block(width, width * stride, stride))
                width *= stride
        layers = self.assemble_layers(
            nn.Conv2d(channels, self.first_width, 3, 1, 1, bias=False), blocks, width
        )
        ends = {f"block{len(blocks) - offset}": -offset or None for offset in (2, 1, 0)}
        return nlbench.Network(split_into_stages(layers, ends), width, classes)

    def build_block(self, in_channels: int, out_channels: int, stride: int) -> nn.Module:
        projection = nn.Sequential(
            conv1x1(in_channels, out_channels, stride), nn.BatchNorm2d(out_channels)
        )
        return BasicBlock(in_channels, out_channels, stride, projection if stride > 1 else None)

    def assemble_layers(
        self, stem: nn.Module, blocks: list[nn.Module], width: int
    ) -> list[nn.Module]:
        return [stem, nn.BatchNorm2d(self.first_width), nn.ReLU(inplace=True), *blocks]


class ResNet18(ResNet):
    """ResNet-18 for small images (He et al., 2016)."""

    name, version = "resnet18", 1
    aliases = ("resnet-18",)
    depths = (2, 2, 2, 2)


class ResNet34(ResNet):
    """ResNet-34 for small images (He et al., 2016)."""

    name, version = "resnet34", 1
    aliases = ("resnet-34",)
    depths = (3, 4, 6, 3)


class ResNet44(ResNet):
    """The narrow CIFAR ResNet-44, with projection shortcuts (He et al., 2016)."""

    name, version = "resnet44", 1
    aliases = ("resnet-44",)
    recipe = {**ResNet.recipe, "weight_decay": 1e-4}
    depths = (7, 7, 7)
    first_width = 16


class PreActResNet18(ResNet):
    """ResNet-18 with each activation before its convolution (He et al., 2016)."""

    name, version = "preact-resnet18", 1
    aliases = ("preact-resnet-18", "preactresnet18")
    recipe = {**ResNet.recipe, "lr": 0.02, "epochs": 300}
    depths = (2, 2, 2, 2)

    def build_block(self, in_channels: int, out_channels: int, stride: int) -> nn.Module:
        return PreActBlock(in_channels, out_channels, stride)

    def assemble_layers(
        self, stem: nn.Module, blocks: list[nn.Module], width: int
    ) -> list[nn.Module]:
        return [stem, *blocks[:-1], nn.Sequential(blocks[-1], nn.BatchNorm2d(width), nn.ReLU())]


class PreActBlock(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, stride: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(in_channels)
        self.residual = nn.Sequential(
            nn.Conv2d(in_channels, out_channels, 3, stride, 1, bias=False),
            nn.BatchNorm2d(out_channels),
            nn.ReLU(inplace=True),
            nn.Conv2d(out_channels, out_channels, 3, 1, 1, bias=False),
        )
        self.projection = (
            nn.Conv2d(in_channels, out_channels, 1, stride, bias=False) if stride > 1 else None
        )

    def forward(self, x: Tensor) -> Tensor:
        activated = relu(self.norm(x), inplace=True)
        return self.residual(activated) + (self.projection(activated) if self.projection else x)
