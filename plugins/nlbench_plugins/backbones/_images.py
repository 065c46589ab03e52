"""Helpers of the convolutional backbones."""

from torch import nn

import nlbench


def validate_image_shape(
    backbone: nlbench.Backbone, shape: tuple[int, ...], min_side: int
) -> tuple[int, int, int]:
    """Return (C, H, W), or raise `Unsupported` for vectors and for images under `min_side`."""
    if len(shape) != 3:
        raise nlbench.Unsupported(
            f"{backbone.name} needs images, and this dataset has vectors; use mlp or linear"
        )
    channels, height, width = shape
    if min(height, width) < min_side:
        raise nlbench.Unsupported(
            f"{backbone.name} needs images of {min_side} x {min_side} pixels or more, "
            f"not {height} x {width}; use small-cnn"
        )
    return channels, height, width


def split_into_stages(layers: list[nn.Module], ends: dict[str, int | None]) -> dict[str, nn.Module]:
    """Split `layers` into named stages; `ends` gives the exclusive end index of each."""
    starts = [0, *ends.values()]
    return {
        name: nn.Sequential(*layers[start:end])
        for (name, end), start in zip(ends.items(), starts, strict=False)
    }
