"""Converts one dataset's images to another's shape."""

import numpy as np
from PIL import Image

import nlbench


def adapt_inputs(inputs: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resize images (N, H, W, C) to `shape`, (H, W, C), converting between greyscale and RGB."""
    if inputs.shape[1:] == shape:
        return inputs
    if inputs.ndim != 4 or len(shape) != 3 or {inputs.shape[-1], shape[-1]} - {1, 3}:
        raise nlbench.Unsupported(
            f"inputs of shape {inputs.shape[1:]} cannot be adapted to {shape}: "
            "both must be images with 1 or 3 channels"
        )
    height, width, channels = shape
    resized = np.empty((len(inputs), *shape), np.uint8)
    for index, pixels in enumerate(inputs):
        image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
        image = image.convert("L" if channels == 1 else "RGB")
        resized[index] = np.atleast_3d(
            np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
        )
    return resized
