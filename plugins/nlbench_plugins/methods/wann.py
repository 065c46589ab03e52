from typing import Any, Literal

import numpy as np
from pydantic import Field

import nlbench
from nlbench import NoisyData
from nlbench_plugins.methods._discriminant import Discriminant, validate_feature_count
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
    compute_vote_fractions,
    find_training_neighbours,
    select_k,
)

K_RANGE = 40
AUTHORS_PARAMETERS = {"k_min": 11, "k_max": 51, "scaling": "standard"}


class WeightedAdaptiveNeighbours(NeighbourMethod):
    """Nearest neighbours vote, each weighted by how few of its own neighbours confirm its label
    (Di Salvo et al., 2025)."""

    name, version = "wann", 1
    tunable = {"scaling": ("centred", "standard", "unit"), "projection": ("none", "lda")}
    presets = {
        "cifar10n": AUTHORS_PARAMETERS | {"projection": "none"},
        "cifar10n-lda": AUTHORS_PARAMETERS | {"projection": "lda", "ridge": 1e-4},
    }
    k_min: int | None = Field(None, ge=1, le=1000, description="by default, the k that knn chooses")
    k_max: int | None = Field(None, ge=2, le=1000, description=f"by default k_min + {K_RANGE}")
    scaling: DistanceScaling = Field("auto", description=SCALING_DESCRIPTION)
    projection: Literal["none", "lda"] = Field(
        "lda", description="lda searches in a discriminant projection of the reliable samples"
    )
    ridge: float = Field(
        0.1, ge=1e-4, description="added to the projection's covariance, times the mean variance"
    )
    neighbourhood_sizes: np.ndarray
    """Each training sample's neighbourhood size kᵢ."""

    def check(self, setting: nlbench.Setting) -> None:
        if self.k_min and self.k_max and self.k_max <= self.k_min:
            raise nlbench.UsageError(f"wann: k_max={self.k_max} must exceed k_min={self.k_min}")
        if self.projection == "lda":
            validate_feature_count("wann:projection=lda", setting.shape)

    def fit(self, data: NoisyData[np.ndarray]) -> None:
        self.labels, self.classes, groups = data.train.labels, data.classes, find_groups(data)
        self.scaler = Scaler.from_inputs(data.train.inputs, self.scaling)
        self.projection_matrix: np.ndarray | None = None
        nearest, others = self.fit_sizes(data.train.inputs, groups)
        if self.projection == "lda":
            self.fit_projection()
            nearest, others = self.fit_sizes(data.train.inputs, groups)
        self.training_probabilities = self.compute_probabilities(nearest)
        fractions = self.count_weighted_labels(others, others.is_present)
        self.suspicion_scores = 1 - select_label_values(fractions, self.labels)

    def fit_sizes(self, inputs: np.ndarray, groups: np.ndarray) -> tuple[Neighbours, Neighbours]:
        """Set `neighbourhood_sizes`. Return the k_max nearest, with and without the own group."""
        self.features = self.compute_features(inputs)
        candidates = [k for k in K_CANDIDATES if not self.k_max or k < self.k_max]
        candidates = [self.k_min] if self.k_min else candidates
        search_count = self.k_max or candidates[-1] + K_RANGE
        nearest, others = find_training_neighbours(self.features, groups, search_count)
        self.chosen_k_min, _ = select_k(others, self.labels, self.classes, candidates)
        self.neighbour_count = k_max = self.k_max or self.chosen_k_min + K_RANGE
        k_values = range(self.chosen_k_min, k_max, 2)
        self.neighbourhood_sizes = find_neighbourhood_sizes(
            others, self.labels, self.classes, k_values
        )
        return nearest.select_nearest(k_max), others.select_nearest(k_max)

    def fit_projection(self) -> None:
        is_reliable = self.neighbourhood_sizes < self.neighbour_count
        if len(np.unique(self.labels[is_reliable])) > 1:
            discriminant = Discriminant(self.features[is_reliable], self.ridge)
            memberships = self.labels[is_reliable, None] == np.arange(self.classes)
            self.projection_matrix = discriminant.compute_projection(memberships)

    def compute_features(self, inputs: np.ndarray) -> np.ndarray:
        features = super().compute_features(inputs)
        return features if self.projection_matrix is None else features @ self.projection_matrix

    def count_weighted_labels(self, neighbours: Neighbours, is_voting: np.ndarray) -> np.ndarray:
        """Return each class's fraction of the votes, where sample i has the weight 1/kᵢ."""
        weights = is_voting / self.neighbourhood_sizes[neighbours.indices]
        return compute_vote_fractions(self.labels[neighbours.indices], weights, self.classes)

    def compute_probabilities(self, neighbours: Neighbours) -> np.ndarray:
        is_within_size = (
            np.arange(self.neighbour_count) < self.neighbourhood_sizes[neighbours.indices[:, :1]]
        )
        return self.count_weighted_labels(neighbours, is_within_size & neighbours.is_present)

    def notes(self) -> dict[str, Any]:
        is_reliable = self.neighbourhood_sizes < self.neighbour_count
        return {"k_min": self.chosen_k_min, "reliable_fraction": is_reliable.mean()}


def find_neighbourhood_sizes(
    others: Neighbours, labels: np.ndarray, classes: int, k_values: range
) -> np.ndarray:
    """Return each kᵢ: the first of `k_values` whose vote gives label i, or else `k_values.stop`."""
    sizes, rows = np.full(len(labels), k_values.stop), np.arange(len(labels))
    neighbour_labels, is_present = labels[others.indices], others.is_present
    for k in k_values:
        fractions = compute_vote_fractions(
            neighbour_labels[rows, :k], is_present[rows, :k], classes
        )
        is_confirmed = fractions.argmax(1) == labels[rows]
        sizes[rows[is_confirmed]], rows = k, rows[~is_confirmed]
    return sizes
