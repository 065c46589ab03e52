import numpy as np
import torch
from scipy.fft import dctn
from torch import Tensor, nn
from torch.nn.functional import conv2d

import nlbench
from nlbench_plugins.backbones._images import validate_image_shape

PATCH_SIDE, MAX_FILTER_COUNT = 4, 32
# Under one learning rate, the biases learn 8² times as fast as usual, and the head 9² times slower.
BIAS_GAIN, FEATURE_SCALE = 8, 1 / 9


class ResNetTiny(nlbench.Backbone):
    """A seven-layer network that is small enough for CIFAR-10 on a CPU.

    It learns in few epochs by techniques of airbench (Jordan, 2024): whitened patches, layers that
    start as the identity, which serves as their residual path, and fast biases. Its recipe has no
    crop, so that it memorises wrong labels as a full-size network does.
    """

    name, version = "resnet-tiny", 2
    recipe = {
        "optimiser": "sgd",
        "lr": 0.16,
        "momentum": 0.85,
        "weight_decay": 1.2e-3,
        "nesterov": True,
        "warmup": 0.2,
        "epochs": 18,
        "batch": 128,
        "augment": "flip",
    }

    def build(self, shape: tuple[int, ...], classes: int) -> nlbench.Network:
        channels, _, _ = validate_image_shape(self, shape, min_side=PATCH_SIDE)
        whitening = Whitening(channels)
        stages = {
            "stage1": nn.Sequential(whitening, *create_stage(whitening.width, 64, kernel_size=1)),
            "stage2": nn.Sequential(*create_stage(64, 128)),
            "stage3": nn.Sequential(*create_stage(128, 256), ScaledMaximum()),
        }
        return nlbench.Network(stages, 256, classes)


class Whitening(nn.Module):
    """The positive and negative parts of each patch's normalised cosine coefficients.

    These approximate the principal components of photographs, and need no fit to the data.
    """

    filters: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        shape = channels, PATCH_SIDE, PATCH_SIDE
        colour, row, column = np.indices(shape).reshape(3, -1)
        basis = dctn(np.eye(len(colour)).reshape(*shape, -1), axes=(0, 1, 2), norm="ortho")
        # Variance falls with frequency, and is lower in hue than in brightness.
        order = np.argsort((row**2 + column**2 + 0.3) * (1 + 5 * colour), kind="stable")
        filters = basis.reshape(-1, *shape)[order[:MAX_FILTER_COUNT]]
        self.register_buffer("filters", torch.tensor(filters, dtype=torch.float32))
        self.normalisation = nn.BatchNorm2d(len(filters), eps=5e-4, affine=False)
        self.width = 2 * len(filters)

    def forward(self, images: Tensor) -> Tensor:
        coefficients = self.normalisation(conv2d(images, self.filters, stride=2, padding=1))
        return torch.cat([coefficients, -coefficients], 1).relu_()


class BiasedNorm(nn.BatchNorm2d):
    """Batch normalisation with a bias and no scale, which the next layer's weights provide."""

    def __init__(self, width: int) -> None:
        super().__init__(width, affine=False)
        self.shift = nn.Parameter(torch.zeros(width, 1, 1))

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps).add_(self.shift, alpha=BIAS_GAIN)


class ScaledMaximum(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return FEATURE_SCALE * maps.amax((2, 3))


def create_stage(in_channels: int, width: int, kernel_size: int = 3) -> list[nn.Module]:
    # Pooling comes before normalisation and activation, which then see a quarter of the values.
    return [
        create_convolution(in_channels, width, kernel_size),
        nn.MaxPool2d(2, ceil_mode=True),
        BiasedNorm(width),
        nn.ReLU(inplace=True),
        create_convolution(width, width, 3),
        BiasedNorm(width),
        nn.ReLU(inplace=True),
    ]


def create_convolution(in_channels: int, out_channels: int, kernel_size: int) -> nn.Module:
    layer = nn.Conv2d(in_channels, out_channels, kernel_size, padding=kernel_size // 2, bias=False)
    nn.init.dirac_(layer.weight[:in_channels])
    return layer
