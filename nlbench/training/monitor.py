"""Records what a training does to a sample of its training set, without knowing any true label."""

from dataclasses import dataclass

import numpy as np
import torch

from nlbench.api import Model, Run, Samples, stream
from nlbench.api.sampling import draw_permutation
from nlbench.training.subsets import find_source_indices

MAX_SAMPLE_COUNT = 2000
# A forward pass costs about a third of a training step, so this adds under 3% to an epoch.
PREDICTED_FRACTION = 1 / 12


def draw_monitored_indices(sample_count: int, seed: int) -> np.ndarray:
    return draw_permutation(sample_count, stream(seed, "monitor"))[:MAX_SAMPLE_COUNT]


@dataclass(frozen=True)
class Monitor:
    inputs: torch.Tensor
    """Of the first few monitored samples, whose classes are predicted after each epoch."""
    run_indices: torch.Tensor
    """Each monitored sample's index among the samples that the run trains on, or -1."""

    @classmethod
    def from_run(cls, run: Run, source: Samples[np.ndarray]) -> Monitor:
        """`source` is the cell's training set, of which `run` may have a subset."""
        indices = draw_monitored_indices(len(source), run.seed)
        run_indices = np.arange(len(source) + 1)
        if run.data.train is not source:
            run_indices[:] = -1
            run_indices[find_source_indices(run.data.train, source)[0]] = np.arange(len(run.labels))
        inputs = source.take(indices[: int(PREDICTED_FRACTION * len(source))]).inputs
        return cls(
            torch.tensor(inputs, device=run.device),
            torch.tensor(run_indices[indices], device=run.device),
        )

    def observe_epoch(self, model: Model, run: Run) -> tuple[np.ndarray, np.ndarray]:
        """The predicted classes, and the weight that each monitored sample had in this epoch."""
        weights = run.sample_weights[self.run_indices] * (self.run_indices >= 0)
        return model.probabilities(self.inputs).argmax(1), weights.cpu().numpy()
