import math

from torch import nn

import nlbench


class Linear(nlbench.Backbone):
    """Softmax regression. Its features are the inputs themselves."""

    name, version = "linear", 1

    def build(self, shape: tuple[int, ...], classes: int) -> nlbench.Network:
        return nlbench.Network({"inputs": nn.Flatten()}, math.prod(shape), classes)
