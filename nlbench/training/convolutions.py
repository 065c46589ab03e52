"""Faster algorithms for the convolutions that PyTorch computes slowly on a CPU.

The choice depends on shapes alone, never on a timing, so that a command repeats exactly.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

from nlbench.training.winograd import KERNEL_SIDES, convolve_by_winograd, estimate_relative_cost

# Winograd's products are slower than a direct convolution's, and its intermediate values larger.
MAX_WINOGRAD_COST, MAX_WINOGRAD_SIDE = 0.5, 32
MAX_DENSE_POSITIONS = 4


def accelerate_convolutions(network: nn.Module) -> None:
    """Each layer keeps its class, its hooks and its `state_dict`."""
    for layer in network.modules():
        if not isinstance(layer, nn.Conv2d) or layer.padding_mode != "zeros":
            continue
        is_inherited = type(layer)._conv_forward is nn.Conv2d._conv_forward
        if is_inherited and layer.dilation == (1, 1) and isinstance(layer.padding, tuple):
            vars(layer)["_conv_forward"] = Convolution(layer.stride, layer.padding, layer.groups)


@dataclass(frozen=True)
class Convolution:
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    groups: int

    def __call__(self, maps: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        is_eager = isinstance(maps, Tensor) and not torch.compiler.is_compiling()
        if is_eager and maps.is_cpu and maps.ndim == 4 and len(maps):
            if (taps := find_dense_taps(self, maps.shape[2:], weight.shape[2:])) is not None:
                return add_bias(convolve_densely(maps, weight, taps, self.groups), bias)
            if self.is_winograd_faster(maps, weight):
                return add_bias(convolve_by_winograd(maps, weight, self.padding), bias)
        return conv2d(maps, weight, bias, self.stride, self.padding, 1, self.groups)

    def is_winograd_faster(self, maps: Tensor, weight: Tensor) -> bool:
        return (
            (self.stride, self.groups) == ((1, 1), 1)
            and all(side in KERNEL_SIDES for side in weight.shape[2:])
            and max(weight.shape[2:]) - 2 * min(self.padding) <= min(maps.shape[2:])
            and max(maps.shape[2:]) <= MAX_WINOGRAD_SIDE
            # It is too inexact for bfloat16.
            and maps.dtype == torch.float32
            and not torch.is_autocast_enabled("cpu")
            and estimate_relative_cost(maps.shape, weight.shape, self.padding) <= MAX_WINOGRAD_COST
        )


@cache
def find_dense_taps(
    convolution: Convolution, map_size: torch.Size, kernel_size: torch.Size
) -> np.ndarray | None:
    """The flat kernel index that joins each output position to each input position.

    Its axes are the output's row and column, and then the input's. It is None if the map is large,
    or if some pair of positions is not joined.
    """
    if map_size.numel() > MAX_DENSE_POSITIONS:
        return None
    axes = zip(map_size, kernel_size, convolution.stride, convolution.padding, strict=True)
    rows, columns = (
        np.arange(side) - np.arange(-padding, side + padding - kernel + 1, stride)[:, None]
        for side, kernel, stride, padding in axes
    )
    for offsets, kernel in zip((rows, columns), kernel_size, strict=True):
        if not offsets.size or offsets.min() < 0 or offsets.max() >= kernel:
            return None
    return rows[:, None, :, None] * kernel_size[1] + columns[None, :, None, :]


def convolve_densely(maps: Tensor, weight: Tensor, taps: np.ndarray, groups: int) -> Tensor:
    """One matrix product for each group, with no product by the padding."""
    # (output channel, output position, input position, input channel of the group)
    matrices = weight.flatten(2).mT.index_select(1, torch.tensor(taps.ravel()))
    vectors = maps.flatten(2).mT
    if weight.shape[:2] == (groups, 1):  # Depthwise, whose matrices would be tiny.
        factors = matrices.view(groups, -1, vectors.shape[1]).permute(1, 2, 0).contiguous()
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else maps.dtype
        outputs = (vectors[:, None] * factors).sum(2).mT.to(dtype)
    else:
        vectors = vectors.unflatten(2, (groups, -1)).movedim(2, 0).flatten(2).contiguous()
        outputs = (matrices.view(groups, -1, vectors.shape[2]) @ vectors.mT).movedim(2, 0)
    outputs = outputs.reshape(len(maps), -1, *taps.shape[:2])
    return outputs.clone(memory_format=torch.channels_last)


def add_bias(maps: Tensor, bias: Tensor | None) -> Tensor:
    return maps if bias is None else maps + bias.to(maps.dtype)[:, None, None]
