"""Third-party plugins that the exported models in `models/` need in order to load."""

import numpy as np
import torch
from scipy.spatial.distance import cdist
from scipy.special import softmax
from torch import nn

import nlbench

ACTIVE_UNITS, PERIOD = 8, 31


class SparseWeights(nlbench.TrainingMethod):
    """Sets untrained weights with which a full-size network compresses to a few kB.

    In each layer the first `ACTIVE_UNITS` units repeat `PERIOD` values, and the rest are zero.
    """

    name = "sparse"

    @torch.no_grad()
    def start(self):
        for layer in self.run.network.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                for tensor in layer.parameters():
                    active = tensor.zero_()[:ACTIVE_UNITS]
                    pattern = (torch.randperm(PERIOD) - PERIOD // 2) / 32
                    active.copy_(pattern[torch.arange(active.numel()) % PERIOD].view(active.shape))
            elif isinstance(layer, nn.BatchNorm2d):
                layer.momentum = 0.5  # The running statistics must settle within one epoch.

    def loss(self, output, batch):
        return 0 * output.logits.sum()


class TinyCnn(nlbench.Backbone):
    """Two taps, of which the first is a feature map."""

    name = "tiny-cnn"

    def build(self, shape, classes):
        stages = {
            "conv": nn.Sequential(nn.Conv2d(shape[0], 4, 3), nn.BatchNorm2d(4), nn.ReLU()),
            "dense": nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(16, 5)),
        }
        return nlbench.Network(stages, 5, classes)


class NearestMean(nlbench.PostHocMethod):
    """Predicts the class whose mean features are nearest."""

    name = "nearest-mean"

    def fit(self, data):
        *_, features = data.train.inputs.values()
        members = np.eye(data.classes)[data.train.labels]
        self.means = members.T @ features / members.sum(0).clip(1)[:, None]

    def predict(self, inputs):
        *_, features = inputs.values()
        return softmax(-cdist(features, self.means), axis=1)
