"""Trained networks, applied to arrays."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from nlbench.api.backbone import Network, Output
from nlbench.api.recipe import Recipe

# Small enough for a CPU's cache; a GPU needs larger batches.
CPU_BATCH_SIZE, GPU_BATCH_SIZE = 128, 1024


def convert_to_floats(inputs: Tensor) -> Tensor:
    """Stored images (N, H, W, C) as a network takes them; the permutation is channels-last."""
    return inputs.permute(0, 3, 1, 2).float().div_(255) if inputs.ndim == 4 else inputs


@dataclass(frozen=True)
class Rows:
    """Some rows of a tensor of stored inputs. Indexing copies them out."""

    source: Tensor
    rows: Tensor

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Tensor | slice) -> Tensor:
        return self.source.index_select(0, self.rows[index])


type StoredInputs = np.ndarray | Tensor | Rows


@dataclass(frozen=True)
class Model:
    """Networks in evaluation mode, with the rule that combines their logits."""

    networks: Sequence[Network]
    combine: Callable[[list[Tensor]], Tensor] = lambda logits: logits[0]
    head_weights: Mapping[str, Tensor] = field(default_factory=dict)
    """The state of the method's own modules, which were trained with the networks."""

    @property
    def network(self) -> Network:
        return self.networks[0]

    def map_batches(self, function: Callable[[Tensor], Any], inputs: StoredInputs) -> Iterator[Any]:
        device = self.network.scale.device
        size = CPU_BATCH_SIZE if device.type == "cpu" else GPU_BATCH_SIZE
        modes = {layer: layer.training for network in self.networks for layer in network.modules()}
        for network in self.networks:
            network.eval()
        for start in range(0, max(len(inputs), 1), size):
            chunk = inputs[start : start + size]
            with torch.no_grad():
                batch = chunk if isinstance(chunk, Tensor) else torch.tensor(chunk, device=device)
                result = function(convert_to_floats(batch))
            yield result
        for layer, mode in modes.items():  # One by one, since a method may have frozen some.
            layer.training = mode

    def outputs(self, inputs: StoredInputs) -> Output:
        """The first network's logits and features, on its device."""
        return Output(*map(torch.cat, zip(*self.map_batches(self.network, inputs), strict=True)))

    def probabilities(self, inputs: StoredInputs) -> np.ndarray:
        def compute_posterior(batch: Tensor) -> Tensor:
            return self.combine([network(batch).logits for network in self.networks]).softmax(1)

        return torch.cat(list(self.map_batches(compute_posterior, inputs))).cpu().numpy()

    def taps(self, inputs: np.ndarray) -> dict[str, np.ndarray]:
        """The first network's features at each tap."""
        chunks = list(self.map_batches(self.network.taps, inputs))
        return {name: torch.cat([c[name] for c in chunks]).cpu().numpy() for name in chunks[0]}


@dataclass(frozen=True)
class Trained:
    """The outcome of one training."""

    last: Model
    early_stopped: Model
    """At the earliest epoch with the best noisy validation accuracy."""
    best_epoch: int
    curve: list[dict[str, float]] = field(default_factory=list)
    recipe: Recipe | None = None
    trace: Sequence[tuple[np.ndarray, np.ndarray]] = ()
    """For each epoch, the predicted classes and the weights of some training samples."""


class ExponentialMovingAverage(nn.Module):
    """A copy of `source`, in evaluation mode, whose weights follow the original's."""

    def __init__(self, source: Network) -> None:
        super().__init__()
        self.network = copy.deepcopy(source).requires_grad_(False).eval()
        self.sources = (source,)  # In a tuple, so that it is not a submodule.

    def forward(self, inputs: Tensor) -> Output:
        return self.network(inputs)

    def update(self, decay: float, copy_buffers: bool = True) -> None:
        """w ← decay·w + (1 − decay)·source. Buffers, such as batch norm's, are not averaged."""
        [source] = self.sources
        get_ema_multi_avg_fn(decay)([*self.network.parameters()], [*source.parameters()], None)
        if copy_buffers:
            for buffer, original in zip(self.network.buffers(), source.buffers(), strict=True):
                buffer.copy_(original)
