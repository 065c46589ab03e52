from typing import Any

import numpy as np
from pydantic import Field

from nlbench import NoisyData
from nlbench_plugins.methods._features import (
    SCALING_DESCRIPTION,
    DistanceScaling,
    Scaler,
    find_groups,
    select_label_values,
)
from nlbench_plugins.methods._neighbours import (
    K_CANDIDATES,
    NeighbourMethod,
    Neighbours,
    compute_label_fractions,
    find_training_neighbours,
    select_k,
)


class NearestNeighbours(NeighbourMethod):
    """Predicts the commonest label among the k nearest training samples (Cover and Hart, 1967)."""

    name, version = "knn", 1
    tunable = {"scaling": ("centred", "standard", "unit")}
    presets = {"cifar10n": {"k": 11, "scaling": "standard"}}
    k: int | None = Field(
        None, ge=1, le=1000, description="by default, the best of 1 to 201 by leave-one-out"
    )
    scaling: DistanceScaling = Field("auto", description=SCALING_DESCRIPTION)

    def fit(self, data: NoisyData[np.ndarray]) -> None:
        self.scaler = Scaler.from_inputs(data.train.inputs, self.scaling)
        self.features = self.compute_features(data.train.inputs)
        self.labels, self.classes = data.train.labels, data.classes
        candidates = (self.k,) if self.k else K_CANDIDATES
        nearest, others = find_training_neighbours(self.features, find_groups(data), candidates[-1])
        # The most accurate k may be 1, whose fractions cannot rank the labels.
        self.neighbour_count, suspicion_k = select_k(others, self.labels, self.classes, candidates)
        self.training_probabilities = self.compute_probabilities(nearest)
        fractions = compute_label_fractions(others, self.labels, self.classes, suspicion_k)
        self.suspicion_scores = 1 - select_label_values(fractions, self.labels)

    def compute_probabilities(self, neighbours: Neighbours) -> np.ndarray:
        return compute_label_fractions(neighbours, self.labels, self.classes, self.neighbour_count)

    def notes(self) -> dict[str, Any]:
        return {"k": self.neighbour_count}
