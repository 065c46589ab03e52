from pydantic import Field
from torch import nn
lazy from torchvision.models import alexnet

import nlbench
from nlbench_plugins.backbones._images import validate_image_shape

MIN_SIDE = 64


class AlexNet(nlbench.Backbone):
    """torchvision's AlexNet, from scratch, on enlarged images (Krizhevsky et al., 2012)."""

    name, version = "alexnet", 1
    recipe = {"optimiser": "sgd", "lr": 0.01, "weight_decay": 5e-4, "epochs": 90, "batch": 128}
    size: int | None = Field(
        None,
        ge=MIN_SIDE,
        le=1024,
        description="image side in pixels; by default the images' own, and at least 64",
    )

    def build(self, shape: tuple[int, ...], classes: int) -> nlbench.Network:
        channels, height, width = validate_image_shape(self, shape, min_side=1)
        side = self.size or max(height, width, MIN_SIDE)
        network, final_side = alexnet(num_classes=1), (side - 31) // 32
        features, dense = list(network.features), list(network.classifier)
        features[0] = nn.Conv2d(channels, 64, 11, stride=4, padding=2)
        dense[1] = nn.Linear(256 * final_side**2, 4096)
        # With the default weights, the gradient vanishes in eight layers without batch norm.
        for layer in (*features, *dense):
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight, mode="fan_in", nonlinearity="relu")
        resize = [] if (height, width) == (side, side) else [nn.Upsample(side, mode="bilinear")]
        stages = {
            "conv5": nn.Sequential(*resize, *features),
            "fc6": nn.Sequential(nn.Flatten(), *dense[:3]),
            "fc7": nn.Sequential(*dense[3:6]),
        }
        return nlbench.Network(stages, 4096, classes)
