"""A convolution, a 2 x 2 max-pool and a ReLU, made fast for few channels on a CPU.

PyTorch's kernels vectorise over channels, and LeNet's 1, 20 and 50 underuse a SIMD register. With
the batch as the last axis, copies and comparisons run along it, and the rest is matrix products.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, max_pool2d, pad


class PooledConvolution(nn.Conv2d):
    """Supports only square kernels with a stride of 1."""

    def forward(self, images: Tensor) -> Tensor:
        # In float32 the usual layers are faster, and torch.func can transform only those.
        is_cpu_autocast = images.is_cpu and torch.is_autocast_enabled("cpu")
        if not is_cpu_autocast or torch._C._are_functorch_transforms_active():
            return pool_and_rectify(super().forward(images))
        if padding := int(self.padding[0]):
            images = pad(images, [padding] * 4)
        operands: list[Any] = [images, self.weight, self.bias]
        return BatchLastConvolution.apply(*(each.bfloat16() for each in operands))


def pool_and_rectify(maps: Tensor) -> Tensor:
    return max_pool2d(maps, 2).relu()


def convolve_and_pool(images: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return pool_and_rectify(conv2d(images, weight, bias))


class BatchLastConvolution(torch.autograd.Function):
    """`convolve_and_pool`, one output row at a time, so that each product fits in the cache."""

    @staticmethod
    def forward(context: Any, images: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        kernel_size, filters = weight.shape[-1], weight.movedim(1, -1).flatten(1)
        shifts = view_shifts(images.permute(2, 1, 3, 0).contiguous(), kernel_size).contiguous()
        # (row, channel, even or odd column, pool, N)
        responses = images.new_empty(len(shifts) - kernel_size + 1, len(weight), *shifts.shape[3:])
        for band, response in zip(view_bands(shifts), responses.flatten(2), strict=True):
            torch.mm(filters, band, out=response)
        maxima = torch.maximum(*responses.unbind(2)).unflatten(0, (-1, 2))
        # A bias does not change which response is the largest, so it is added after pooling.
        pooled = torch.maximum(*maxima.unbind(1)).add_(bias.view(-1, 1, 1)).relu_()
        context.save_for_backward(images, weight, bias, filters, shifts, responses, maxima, pooled)
        return pooled.permute(3, 1, 0, 2)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        images, weight, bias, filters, shifts, responses, maxima, pooled = context.saved_tensors
        if torch.is_grad_enabled():  # The caller needs a second derivative.
            return torch.func.vjp(convolve_and_pool, images, weight, bias)[1](gradient)
        gradient = gradient.permute(2, 1, 3, 0).contiguous() * pooled.sign()
        maxima_gradient = route_max_gradient(gradient, maxima, 1).flatten(0, 1)
        parts = route_max_gradient(maxima_gradient, responses, 2).flatten(2).unbind()
        products = [part @ band.T for part, band in zip(parts, view_bands(shifts), strict=True)]
        kernel_size, image_gradient = weight.shape[-1], None
        filter_gradient = torch.stack(products).sum(0)
        weight_gradient = filter_gradient.unflatten(1, (kernel_size, kernel_size, -1)).movedim(
            -1, 1
        )
        if context.needs_input_grad[0]:
            rows = images.new_zeros(images.permute(2, 1, 3, 0).shape)
            image_gradient, shift_gradient = rows.permute(3, 1, 0, 2), torch.zeros_like(shifts)
            for band, part in zip(view_bands(shift_gradient), parts, strict=True):
                band.addmm_(filters.T, part)
            row_views = view_shifts(rows, kernel_size).unbind(1)
            for shift, part in zip(row_views, shift_gradient.unbind(1), strict=True):
                shift.add_(part)
        return image_gradient, weight_gradient, gradient.sum((0, 2, 3))


def view_shifts(rows: Tensor, kernel_size: int) -> Tensor:
    """View (H, C, W, N) as (H, shift, C, even or odd column, pool, N), without a last row or
    column that is outside every pooling window."""
    row_count = (len(rows) - kernel_size + 1) // 2 * 2 + kernel_size - 1
    return rows[:row_count].unfold(2, kernel_size, 1).unfold(2, 2, 2).permute(0, 4, 1, 5, 2, 3)


def view_bands(shifts: Tensor) -> Tensor:
    """View contiguous `shifts` as one matrix for each output row, with a patch in each column."""
    return shifts.flatten(3).unfold(0, shifts.shape[1], 1).movedim(-1, 1).flatten(1, 3)


def route_max_gradient(gradient: Tensor, pairs: Tensor, axis: int) -> Tensor:
    """Backpropagate a maximum over an `axis` of size 2. Ties go first, as in `max_pool2d`."""
    first, second = (routed := torch.empty_like(pairs)).unbind(axis)
    torch.ge(*pairs.unbind(axis), out=first).mul_(gradient)  # Booleans would not be vectorised.
    torch.sub(gradient, first, out=second)
    return routed
