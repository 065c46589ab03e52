"""Data for the tests of the methods that fit fixed features."""

import numpy as np

import nlbench
from tests.helpers import method


def create_blobs(count=150, classes=3, width=5, noise_rate=0.2, seed=0):
    """Return the samples of one Gaussian for each class, and their true classes."""
    rng, truth = np.random.default_rng(seed), np.arange(count) % classes
    inputs = 5 * np.eye(classes, width)[truth] + rng.normal(size=(count, width))
    shifts = (rng.random(count) < noise_rate) * rng.integers(1, classes, count)
    return nlbench.Samples(inputs.astype(np.float32), (truth + shifts) % classes), truth


def fit_method(spec, train, classes=3, validation=None, groups=None):
    validation = train.take(np.arange(0)) if validation is None else validation
    plugin = method(spec)
    plugin.fit(nlbench.NoisyData(train, validation, classes, nlbench.stream(), groups=groups))
    return plugin
