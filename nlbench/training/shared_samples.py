"""Training inputs that workers share, as rows of one array that is mapped from the store."""

import warnings
from functools import cached_property

import numpy as np
import torch

from nlbench.api.data import Samples
from nlbench.api.model import Rows


class SharedSamples(Samples[np.ndarray]):
    """The rows are copied out only if a method asks for `inputs`. The loop never does."""

    source: np.ndarray
    rows: np.ndarray

    def __init__(self, source: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> None:
        vars(self).update(source=source, rows=rows, labels=labels)

    @cached_property
    def inputs(self) -> np.ndarray:
        inputs = self.source[self.rows]
        inputs.flags.writeable = False
        return inputs

    def take(self, rows: np.ndarray) -> SharedSamples:
        return SharedSamples(self.source, self.rows[rows], self.labels[rows])


def move_inputs_to_device(samples: Samples[np.ndarray], device: torch.device) -> Rows:
    """On the CPU this copies nothing."""
    if not isinstance(samples, SharedSamples):
        samples = SharedSamples(samples.inputs, np.arange(len(samples)), samples.labels)
    with warnings.catch_warnings(action="ignore"):  # It is read-only, and Rows only reads.
        source = torch.from_numpy(np.ascontiguousarray(samples.source))
    return Rows(source.to(device), torch.tensor(samples.rows, device=device))
