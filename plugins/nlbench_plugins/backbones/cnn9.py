from itertools import pairwise

from torch import nn

import nlbench
from nlbench_plugins.backbones._images import split_into_stages, validate_image_shape

WIDTHS = (128, 128, 128, 256, 256, 256, 512, 256, 128)


class NineLayerCnn(nlbench.Backbone):
    """Co-teaching's nine convolutions, tapped at the last three (Han et al., 2018)."""

    name, version = "cnn9", 1
    # The authors also drop β₁ to 0.1 when the learning rate decays; recipes cannot express that.
    recipe = {
        "optimiser": "adam",
        "lr": 1e-3,
        "weight_decay": 0,
        "schedule": "linear",
        "epochs": 200,
        "batch": 128,
    }

    def build(self, shape: tuple[int, ...], classes: int) -> nlbench.Network:
        channels, height, width = validate_image_shape(self, shape, min_side=4)
        layers: list[nn.Module] = []
        channel_pairs = pairwise((channels, *WIDTHS))
        for layer_number, (in_channels, out_channels) in enumerate(channel_pairs, start=1):
            # The last three are unpadded, where the image is large enough for that.
            padding = int(layer_number <= 6 or min(height, width) < 28)
            convolution = nn.Conv2d(in_channels, out_channels, 3, padding=padding)
            pooling = [nn.MaxPool2d(2), nn.Dropout2d(0.25)] if layer_number in (3, 6) else []
            layers.append(
                nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.LeakyReLU(), *pooling)
            )
        return nlbench.Network(
            split_into_stages(layers, {"conv7": 7, "conv8": 8, "conv9": 9}), WIDTHS[-1], classes
        )
