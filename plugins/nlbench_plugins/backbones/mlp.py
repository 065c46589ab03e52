import math

from pydantic import Field
from torch import nn

import nlbench


class Perceptron(nlbench.Backbone):
    """Two fully connected layers with a ReLU between them."""

    name, version = "mlp", 1
    width: int = Field(256, ge=1, le=65_536, description="hidden units")

    def build(self, shape: tuple[int, ...], classes: int) -> nlbench.Network:
        hidden = nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), self.width), nn.ReLU())
        return nlbench.Network({"hidden": hidden}, self.width, classes)
