"""A text encoder that reads a class from punctuation, which word counts cannot see."""

from pathlib import Path

import numpy as np
from torch import nn

import nlbench

MARKS = "!#%"


class MarkCounts(nlbench.Encoder):
    modality = "text"

    def weights(self, download):
        return [Path("weights.txt")]

    def encode(self, texts, device, bfloat16):
        return np.array([[text.count(mark) for mark in MARKS] for text in texts], np.float32)


class Marks(nlbench.Backbone):
    name = "marks"
    recipe = {"optimiser": "sgd", "lr": 0.5}

    def encoder(self):
        return MarkCounts()

    def build(self, shape, classes):
        return nlbench.Network({"features": nn.Identity()}, shape[0], classes)
