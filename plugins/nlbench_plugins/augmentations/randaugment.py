import math
from collections.abc import Callable

import torch
from pydantic import Field
from torch import Tensor
lazy from torchvision.transforms.v2 import functional

import nlbench

MAX_MAGNITUDE = 30
MAX_TRANSLATION = 150 / 331


def apply_affine(images: Tensor, x: float = 0, y: float = 0, shear: tuple = (0, 0)) -> Tensor:
    """Translate by fractions of the width and height, and shear by slopes about the origin."""
    offsets = [int(x * images.shape[3]), int(y * images.shape[2])]
    angles = [math.degrees(math.atan(slope)) for slope in shear]
    return functional.affine(images, 0, offsets, 1, angles, center=[0, 0])


# Each takes uint8 images (N, C, H, W) and a strength from −1 to 1. The ranges are torchvision's.
OPERATIONS: dict[str, Callable[[Tensor, float], Tensor]] = {
    "identity": lambda images, s: images,
    "shear-x": lambda images, s: apply_affine(images, shear=(0.3 * s, 0)),
    "shear-y": lambda images, s: apply_affine(images, shear=(0, 0.3 * s)),
    "translate-x": lambda images, s: apply_affine(images, x=MAX_TRANSLATION * s),
    "translate-y": lambda images, s: apply_affine(images, y=MAX_TRANSLATION * s),
    "rotate": lambda images, s: functional.rotate(images, 30 * s),
    "brightness": lambda images, s: functional.adjust_brightness(images, 1 + 0.9 * s),
    "colour": lambda images, s: functional.adjust_saturation(images, 1 + 0.9 * s),
    "contrast": lambda images, s: functional.adjust_contrast(images, 1 + 0.9 * s),
    "sharpness": lambda images, s: functional.adjust_sharpness(images, 1 + 0.9 * s),
    "posterize": lambda images, s: functional.posterize(images, 8 - round(4 * abs(s))),
    "solarize": lambda images, s: functional.solarize(images, 255 * (1 - abs(s))),
    "autocontrast": lambda images, s: functional.autocontrast(images),
    "equalize": lambda images, s: functional.equalize(images),
}


class RandAugment(nlbench.Augmentation):
    """Applies a few of 14 operations to each image, chosen at random (Cubuk et al., 2020).

    It leaves vectors unchanged.
    """

    name, version = "randaugment", 1
    aliases = ("strong",)
    count: int = Field(2, ge=1, le=20, description="N, the operations applied to each image")
    magnitude: float = Field(9, ge=0, le=MAX_MAGNITUDE, description="M, their strength")

    def augment(self, inputs: Tensor, generator: torch.Generator) -> Tensor:
        if inputs.ndim != 4:
            return inputs
        if inputs.shape[3] not in (1, 3):
            raise nlbench.Unsupported(f"{self.name} needs images with 1 or 3 channels")
        images = inputs.permute(0, 3, 1, 2)
        for _ in range(self.count):
            images = self.apply_random_operations(images, generator)
        return images.permute(0, 2, 3, 1).contiguous()

    def apply_random_operations(self, images: Tensor, generator: torch.Generator) -> Tensor:
        """Shuffle the images into one equal group for each operation and sign.

        Each image's choice is uniform, and no group size has to be read from the device.
        """
        strength = self.magnitude / MAX_MAGNITUDE
        choices = [
            (operation, s) for operation in OPERATIONS.values() for s in (strength, -strength)
        ]
        slot_count = math.ceil(len(images) / len(choices)) * len(choices)
        slots = torch.randperm(slot_count, generator=generator, device=images.device)
        groups = images[slots % len(images)].chunk(len(choices))  # Spare slots hold copies.
        results = [
            operation(group, s) for (operation, s), group in zip(choices, groups, strict=True)
        ]
        return torch.cat(results)[slots.argsort()[: len(images)]]
