"""Convolutions of stride 1 by Winograd's algorithm, which PyTorch has only for GPUs.

Each 4 x 4 tile of the output is Aᵀ[(G w Gᵀ) ⊙ (Bᵀ x B)]A for its tile x of the input. For a pair of
channels that takes 36 products instead of 144 with a 3 x 3 kernel, and 64 instead of 400 with a
5 x 5 one (Lavin and Gray, 2016). Its relative error in float32 is about 3·10⁻⁶.

Here one matrix pads, tiles and transforms a whole axis. The algorithm is then five matrix products
with no copy between them, and autograd provides every derivative.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

TILE_SIDE, KERNEL_SIDES = 4, (3, 5)
INTERPOLATION_POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2)
# Costs that do not grow with the batch, as the number of products that takes as long.
PRODUCTS_PER_WEIGHT, PRODUCTS_PER_CALL = 16, 2_000_000


class AxisTransforms(NamedTuple):
    inputs: np.ndarray
    """Bᵀ, as (tile, point, input position)."""
    kernel: np.ndarray
    """G, as (point, kernel position)."""
    outputs: np.ndarray
    """Aᵀ, as (output position, tile, point)."""


@cache
def create_transforms(
    map_size: torch.Size, kernel_size: torch.Size, padding: tuple[int, ...]
) -> list[AxisTransforms]:
    return list(map(create_axis_transforms, map_size, kernel_size, padding, strict=True))


def create_axis_transforms(side: int, kernel_side: int, padding: int) -> AxisTransforms:
    point_count, output_side = TILE_SIDE + kernel_side - 1, side + 2 * padding - kernel_side + 1
    tile_count = math.ceil(output_side / TILE_SIDE)

    def evaluate_monomials(count: int) -> np.ndarray:
        """At each interpolation point, of which the last is infinity."""
        finite = np.vander(INTERPOLATION_POINTS[: point_count - 1], count, increasing=True)
        return np.vstack([finite, np.eye(count)[-1]])

    padded = np.eye(tile_count * TILE_SIDE + kernel_side - 1, side, -padding)
    tiles = padded[TILE_SIDE * np.arange(tile_count)[:, None] + np.arange(point_count)]
    outputs = np.kron(np.eye(tile_count), evaluate_monomials(TILE_SIDE).T)[:output_side]
    return AxisTransforms(
        np.linalg.inv(evaluate_monomials(point_count)).T @ tiles,
        evaluate_monomials(kernel_side),
        outputs.reshape(output_side, tile_count, point_count),
    )


def convolve_by_winograd(maps: Tensor, weight: Tensor, padding: tuple[int, ...]) -> Tensor:
    rows, columns = create_transforms(maps.shape[2:], weight.shape[2:], padding)
    out_channels, in_channels = weight.shape[:2]
    taps = weight.permute(2, 3, 1, 0).flatten(0, 1)
    kernels = multiply(np.kron(rows.kernel, columns.kernel), taps)
    kernels = kernels.expand(len(rows.inputs), -1, -1, -1).flatten(0, 1)
    # Rows are ordered by tile and columns by point, so that one row's tiles share their kernels.
    values = multiply(np.vstack([*rows.inputs]), maps.permute(2, 3, 0, 1).contiguous())
    values = multiply_each(np.vstack([*columns.inputs.swapaxes(0, 1)]), values.flatten(2))
    products = values.view(len(kernels), -1, in_channels) @ kernels
    values = products.view(*values.shape[:2], -1)
    values = multiply_each(np.hstack([*columns.outputs.transpose(2, 0, 1)]), values)
    values = multiply(np.hstack([*rows.outputs.swapaxes(0, 1)]), values)
    outputs = values.unflatten(2, (-1, out_channels)).permute(2, 3, 0, 1)
    return outputs.clone(memory_format=torch.channels_last)


def multiply(matrix: np.ndarray, values: Tensor) -> Tensor:
    """Apply `matrix` along the first axis."""
    return torch.tensordot(torch.tensor(matrix, dtype=values.dtype), values, 1)


def multiply_each(matrix: np.ndarray, values: Tensor) -> Tensor:
    """Apply `matrix` along the second of three axes. `matmul` would copy `values` to transpose."""
    return torch.tensor(matrix, dtype=values.dtype).expand(len(values), -1, -1).bmm(values)


@cache
def estimate_relative_cost(
    map_shape: torch.Size, weight_shape: torch.Size, padding: tuple[int, ...]
) -> float:
    """The number of products, as a fraction of a direct convolution's."""
    (batch_size, _, height, width), (out_channels, in_channels) = map_shape, weight_shape[:2]
    rows, columns = create_transforms(map_shape[2:], weight_shape[2:], padding)
    row_count, column_count = rows.inputs[..., 0].size, columns.inputs[..., 0].size
    out_height, out_width = len(rows.outputs), len(columns.outputs)
    transforms = row_count * (
        in_channels * width * (height + column_count)
        + out_channels * out_width * (out_height + column_count)
    )
    weight_products = PRODUCTS_PER_WEIGHT * len(columns.kernel) / batch_size
    products = in_channels * out_channels * row_count * (column_count + weight_products)
    total = transforms + products + PRODUCTS_PER_CALL / batch_size
    return total / (out_height * out_width * weight_shape.numel())
