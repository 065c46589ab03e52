from torch import nn

import nlbench
from nlbench_plugins.backbones._images import validate_image_shape
from nlbench_plugins.backbones._pooled_convolution import PooledConvolution


class LeNet(nlbench.Backbone):
    """Two 5 x 5 convolutions of widths 20 and 50, then 500 units (LeCun et al., 1998)."""

    name, version = "lenet", 1

    def build(self, shape: tuple[int, ...], classes: int) -> nlbench.Network:
        channels, height, width = validate_image_shape(self, shape, min_side=4)
        # Images too small for two unpadded convolutions are padded to keep their size.
        padding = 0 if min(height, width) >= 16 else 2
        for _ in range(2):
            height, width = ((side + 2 * padding - 4) // 2 for side in (height, width))

        stages = {
            "conv1": nn.Sequential(PooledConvolution(channels, 20, 5, padding=padding)),
            "conv2": nn.Sequential(PooledConvolution(20, 50, 5, padding=padding)),
            "dense": nn.Sequential(nn.Flatten(), nn.Linear(50 * height * width, 500), nn.ReLU()),
        }
        return nlbench.Network(stages, 500, classes)
