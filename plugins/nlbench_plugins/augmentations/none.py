import torch

import nlbench


class NoAugmentation(nlbench.Augmentation):
    """Leaves the inputs unchanged."""

    name, version = "none", 1

    def augment(self, inputs: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
        return inputs
