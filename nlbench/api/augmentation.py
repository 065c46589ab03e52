"""Augmentations, which randomly transform a batch of training inputs."""

from abc import ABC, abstractmethod
from typing import Annotated

import torch

from nlbench.api.parameters import Reference
from nlbench.api.plugin import Plugin

AugmentationSpec = Annotated[str, Reference("augmentation")]
"""A parameter that names augmentations. On a training method it defines a view of its own name."""


class Augmentation(Plugin, ABC):
    kind = "augmentation"

    @abstractmethod
    def augment(self, inputs: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
        """Transform uint8 images (N, H, W, C) or float32 vectors (N, D), keeping shape and dtype.

        Draw separately for each sample, and only from `generator`, which is on the inputs' device.
        """
