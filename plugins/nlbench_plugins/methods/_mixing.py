"""Helpers of the methods that train on mixup's interpolated samples."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from nlbench_plugins.methods._two_networks import compute_masked_mean


def mix_samples(inputs: Tensor, targets: Tensor, coefficient: float) -> tuple[Tensor, Tensor]:
    """Interpolate each sample, at weight `coefficient`, with one random sample of the batch."""
    shuffled = torch.randperm(len(inputs), device=inputs.device)
    return inputs[shuffled].lerp(inputs, coefficient), targets[shuffled].lerp(targets, coefficient)


def draw_dominant_coefficient(rng: np.random.Generator, alpha: float) -> float:
    """Return max(m, 1 − m) for m from Beta(`alpha`, `alpha`)."""
    coefficient = rng.beta(alpha, alpha)
    return max(coefficient, 1 - coefficient)


def compute_masked_loss(logits: Tensor, targets: Tensor, mask: Tensor) -> Tensor:
    return compute_masked_mean(cross_entropy(logits, targets, reduction="none"), mask)


def shuffle_selected(is_selected: Tensor) -> Tensor:
    """Return the selected indices in random order, repeated to the length of the batch.

    A fixed length needs no read from the device, and batch norm still sees only selected samples.
    """
    count, device = len(is_selected), is_selected.device
    order = (torch.randperm(count, device=device) + count * ~is_selected).argsort()
    return order[torch.arange(count, device=device) % is_selected.sum().clamp_min(1)]
