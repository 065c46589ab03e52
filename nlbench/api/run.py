"""A training in progress, as a training method sees it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nlbench.api.augmentation import Augmentation
from nlbench.api.backbone import Network, Output
from nlbench.api.data import NoisyData
from nlbench.api.model import Model, Rows, convert_to_floats
from nlbench.api.recipe import Recipe
from nlbench.api.sampling import derive_seed, draw_permutation, stream
from nlbench.errors import make_unknown_name_error

FIRST_VIEW = "<first>"
"""The view that the loop draws. No method draws from its stream, so it is the same for all."""
CURVE_COLUMNS = (
    "epoch",
    "loss",
    "validation_accuracy",
    "right_fitted",
    "wrong_fitted",
    "wrong_corrected",
    "kept_precision",
    "kept_recall",
)


class Batch(NamedTuple):
    inputs: Tensor
    labels: Tensor
    indices: Tensor
    """Indices into the training set, for per-sample state."""


@dataclass
class Run:
    data: NoisyData[np.ndarray]
    recipe: Recipe
    seed: int
    networks: list[Network]
    optimisers: list[torch.optim.Optimizer]
    """The recipe's comes first. A method appends its own, which no schedule changes."""
    inputs: Rows
    labels: Tensor
    views: Mapping[str, Sequence[Augmentation]]
    """The augmentations of each view, in the order in which they apply."""
    epoch: int = 0
    step: int = 0
    progress: float = 0
    """The fraction of the run that is done. Schedules in these terms suit a run of any length."""

    def __post_init__(self) -> None:
        self.logged = defaultdict[str, list[Tensor | float]](list)
        self.sample_weights = torch.ones(len(self.labels), device=self.device)
        streams = {FIRST_VIEW: "augmentation", "trusted batch": "trusted batch"}
        self.generators = {
            name: torch.Generator(self.device).manual_seed(derive_seed(self.seed, stream_name))
            for name, stream_name in ({v: f"view/{v}" for v in self.views} | streams).items()
        }

    @property
    def network(self) -> Network:
        return self.networks[0]

    @property
    def device(self) -> torch.device:
        return self.labels.device

    @property
    def epochs(self) -> int:
        return self.recipe.epochs

    @property
    def steps(self) -> int:
        """The run's step count, if each epoch visits every sample once."""
        return self.epochs * self.count_batches(len(self.labels))

    def count_batches(self, sample_count: int) -> int:
        """A last batch of one would break batch normalisation, so it joins the one before."""
        return math.ceil((sample_count - 1) / self.recipe.batch) or min(1, sample_count)

    def create_batches(self, indices: Tensor | np.ndarray | None = None) -> Sequence[Tensor]:
        """Shuffle `indices`, by default the whole training set, into this epoch's batches."""
        indices = torch.as_tensor(
            np.arange(len(self.labels)) if indices is None else indices, device=self.device
        )
        indices = indices.nonzero()[:, 0] if indices.dtype == torch.bool else indices
        order = draw_permutation(len(indices), stream(self.seed, "order", self.epoch))
        batch_count = self.count_batches(len(indices))
        starts = [self.recipe.batch * index for index in range(1, batch_count)]
        return indices[torch.as_tensor(order, device=self.device)].tensor_split(starts)[
            :batch_count
        ]

    def batch(self, indices: Tensor, view: str = "weak") -> Batch:
        """These training samples, newly augmented. Each view has its own random stream."""
        if view not in self.views:
            error = make_unknown_name_error("view", view, self.views.keys() - {FIRST_VIEW})
            raise LookupError(f"{error} (a parameter of type AugmentationSpec defines a view)")
        inputs = self.inputs[indices]
        for augmentation in self.views[view]:
            inputs = augmentation.augment(inputs, self.generators[view])
        return Batch(convert_to_floats(inputs), self.labels.index_select(0, indices), indices)

    @cached_property
    def trusted_samples(self) -> Tensor:
        """The indices and the verified labels, (2, N)."""
        return torch.tensor(np.stack(self.data.trusted), device=self.device)

    def draw_trusted_batch(self, view: str = "weak") -> Batch:
        """A random batch of the trusted subset, with its verified labels."""
        generator, sample_count = self.generators["trusted batch"], self.trusted_samples.shape[1]
        order = torch.randperm(sample_count, generator=generator, device=self.device)
        indices, labels = self.trusted_samples[:, order[: self.recipe.batch]]
        return self.batch(indices, view)._replace(labels=labels)

    def outputs(self, network: Network | None = None) -> Output:
        """A network's outputs on the whole training set, in evaluation mode and unaugmented."""
        return Model([self.network if network is None else network]).outputs(self.inputs)

    def add_parameter_group(self, parameters: Iterable[Tensor], **options: Any) -> None:
        """Move `parameters` to a new group of the recipe's optimiser, with options such as `lr`."""
        moved = dict.fromkeys(parameters)
        for group in self.optimisers[0].param_groups:
            group["params"] = [each for each in group["params"] if each not in moved]
        self.optimisers[0].add_param_group({"params": list(moved), **options})

    def step_optimisers(self) -> None:
        """Apply the accumulated gradients, and clear them."""
        for optimiser in self.optimisers:
            optimiser.step()
            optimiser.zero_grad()

    def log_weights(self, indices: Tensor, weights: Tensor) -> None:
        """Report how far this step trusts each sample's label: a mask, or weights from 0 to 1.

        It changes no training. The learning curve gets the precision and recall of these weights.
        """
        self.sample_weights[indices] = weights.detach().float().clamp(0, 1)

    def log(self, **values: Tensor | float) -> None:
        """Add each value's mean over the epoch to the learning curve, without a GPU sync."""
        for name, value in values.items():
            self.logged[f"method_{name}" if name in CURVE_COLUMNS else name].append(
                value.detach() if isinstance(value, Tensor) else value
            )
