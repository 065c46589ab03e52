from torch import nn

import nlbench
from nlbench_plugins.backbones._images import validate_image_shape


class SmallCnn(nlbench.Backbone):
    """Three 3 x 3 convolutions of widths 16, 32 and 64 with batch norm, then 128 units."""

    name, version = "small-cnn", 1

    def build(self, shape: tuple[int, ...], classes: int) -> nlbench.Network:
        channels, height, width = validate_image_shape(self, shape, min_side=4)
        flat_width = 64 * (height // 4) * (width // 4)
        stages = {
            "conv1": build_convolution(channels, 16),
            "conv2": build_convolution(16, 32, nn.MaxPool2d(2)),
            "conv3": build_convolution(32, 64, nn.MaxPool2d(2)),
            "dense": nn.Sequential(nn.Flatten(), nn.Linear(flat_width, 128), nn.ReLU()),
        }
        return nlbench.Network(stages, 128, classes)


def build_convolution(in_channels: int, out_channels: int, *pooling: nn.Module) -> nn.Module:
    # Max-pooling commutes with ReLU, and pooling first leaves ReLU a quarter of the elements.
    layer = nn.Conv2d(in_channels, out_channels, 3, padding=1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(out_channels), *pooling, nn.ReLU())
