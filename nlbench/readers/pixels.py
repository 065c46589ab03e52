"""Decodes one image file, and scales 16-bit and floating-point values to 8 bits."""

import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from nlbench.errors import UsageError

MAX_PIXELS = 150_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "JPEG2000")
STANDARD_MAXIMA = (1, 255, 65535)
MAX_SAMPLED_VALUES = 10_000
OUTLIER_FRACTION = 0.001
# Pillow keeps the high byte of 16-bit colour. With the byte order swapped, it keeps the low byte.
SWAPPED_RAW_MODES = {
    f"{mode};16{order}": f"{mode};16{swapped}"
    for mode in ("RGB", "RGBA")
    for order, swapped in ("BL", "LB", "NB" if sys.byteorder == "little" else "NL")
}

type ValueRanges = Mapping[str, Sequence[float]]
"""The values that become black and white, for "integer" images and for "float" images."""


def open_file(path: Path) -> Any:
    Image.init()  # Registers every format, once.
    return Image.open(path, formats=[kind for kind in FORMATS if kind in Image.OPEN])


def read_image(path: Path, min_side: int) -> tuple[Image.Image, np.ndarray | None]:
    """Return the upright image, and its values if they have more than 8 bits."""
    with open_file(path) as file:
        if file.width * file.height > MAX_PIXELS:
            raise UsageError(f"it has more than {MAX_PIXELS:,} pixels")
        file.draft(None, (min_side, min_side))  # JPEG decodes a reduced image much faster.
        swapped_tiles = [swap_byte_order(tile) for tile in file.tile]
        has_low_bytes = swapped_tiles != file.tile
        image = ImageOps.exif_transpose(file)
    if not has_low_bytes:
        return image, np.asarray(image) if image.mode.startswith(("I", "F")) else None
    with open_file(path) as file:
        file.tile = swapped_tiles
        low_bytes = np.asarray(ImageOps.exif_transpose(file))
    return image, (np.asarray(image, np.uint16) * 256 + low_bytes)[..., :3]


def swap_byte_order(tile: Any) -> Any:
    """A tile's `args` is its raw mode, or a tuple that starts with it."""
    match tile.args:
        case str(raw_mode) if raw_mode in SWAPPED_RAW_MODES:
            return tile._replace(args=SWAPPED_RAW_MODES[raw_mode])
        case (str(raw_mode), *rest) if raw_mode in SWAPPED_RAW_MODES:
            return tile._replace(args=(SWAPPED_RAW_MODES[raw_mode], *rest))
    return tile


def get_value_kind(values: np.ndarray) -> str:
    return "float" if values.dtype.kind == "f" else "integer"


def convert_image(
    image: Image.Image, values: np.ndarray | None, value_ranges: ValueRanges
) -> Image.Image:
    """Return the result of `read_image` as an opaque 8-bit image. NaN becomes black."""
    if values is not None:
        kind = get_value_kind(values)
        default_high = 65535 if kind == "integer" else 255 if (values > 1).any() else 1
        low, high = value_ranges.get(kind, (0, default_high))
        scaled = np.nan_to_num((values - np.float64(low)) * (255 / (high - low)))
        alpha = image.getchannel("A") if image.mode == "RGBA" else None
        image = Image.fromarray(scaled.clip(0, 255).round().astype(np.uint8))
        if alpha:
            image.putalpha(alpha)
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def measure_value_ranges(paths: Iterable[Path]) -> ValueRanges:
    """Return ranges that all the files share, which preserves their relative brightness."""
    samples = []
    for path in paths:
        # `decode_images` reports all the unreadable files together.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            if (values := read_image(path, 1)[1]) is not None:
                samples.append(sample_values(values))
    return choose_value_ranges(samples)


def choose_value_ranges(arrays: Iterable[np.ndarray]) -> ValueRanges:
    samples = defaultdict(list)
    for values in arrays:
        samples[get_value_kind(values)].append(sample_values(values))
    return {kind: choose_value_range(np.concatenate(each)) for kind, each in samples.items()}


def sample_values(values: np.ndarray) -> np.ndarray:
    """Return evenly spaced order statistics of the finite values, with both extremes."""
    finite = np.sort(values[np.isfinite(values)])
    return finite[np.linspace(0, finite.size - 1, min(finite.size, MAX_SAMPLED_VALUES), dtype=int)]


def choose_value_range(values: np.ndarray) -> tuple[float, float]:
    """Return a standard range, such as (0, 1), if `values` span a quarter of it; else their own."""
    quantiles = [0, OUTLIER_FRACTION, 1 - OUTLIER_FRACTION, 1]
    low, bottom, top, high = np.quantile(values.astype(float) if values.size else 0, quantiles)
    if spread := top - bottom:  # A few saturated pixels must not darken all the others.
        low, high = max(low, bottom - spread), min(high, top + spread)
    for maximum in STANDARD_MAXIMA:
        if low >= 0 and high <= maximum <= 4 * (high - low):
            return 0, maximum
    return float(low), float(high if high > low else low + 1)
