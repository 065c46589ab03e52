"""What noise generators and evaluations may use."""

from pathlib import Path
from typing import Any, Protocol

import numpy as np

from nlbench.api.backbone import Network
from nlbench.api.data import Data, Samples
from nlbench.api.model import Model


class Context(Protocol):
    @property
    def rng(self) -> np.random.Generator:
        """Determined by the seed, and the same for every method."""

    @property
    def folder(self) -> Path:
        """The data directory."""

    def datasets(self, spec: str) -> list[Data]:
        """The datasets that a `DatasetSpec` parameter names."""

    def train(
        self,
        samples: Samples[np.ndarray],
        classes: int,
        start: Network | None = None,
        **recipe: Any,
    ) -> Model:
        """Train the cell's backbone with cross-entropy, from scratch or from a copy of `start`."""
