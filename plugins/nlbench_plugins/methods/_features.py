"""Preprocessing and folds for the methods that fit fixed features."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

import nlbench
from nlbench import NoisyData

type Scaling = Literal["auto", "raw", "centred", "standard", "unit"]
# Euclidean distances do not depend on centring, which only reduces their rounding error.
type DistanceScaling = Literal["auto", "centred", "standard", "unit"]
MIN_UNIT_FEATURE_COUNT = 16
SCALING_DESCRIPTION = (
    "standard gives each feature variance 1, and unit each sample length 1; "
    f"auto is unit from {MIN_UNIT_FEATURE_COUNT} features, and centred below"
)


@dataclass(frozen=True)
class Scaler:
    """Maps vectors, or images with pixels from 0 to 1, to float32 features (N, D)."""

    mean: np.ndarray
    deviation: np.ndarray
    has_unit_length: bool

    @classmethod
    def from_inputs(cls, inputs: np.ndarray, scaling: Scaling) -> Scaler:
        if scaling == "auto":  # Unit length discards a dimension, which matters if there are few.
            scaling = "unit" if inputs[0].size >= MIN_UNIT_FEATURE_COUNT else "centred"
        mean, deviation = np.zeros(1), np.ones(1)
        if scaling in ("centred", "standard"):
            features = convert_to_vectors(inputs)
            mean = features.mean(0, dtype=np.float64)
            if scaling == "standard":
                features -= mean
                variance = np.einsum("ij,ij->j", features, features, dtype=np.float64) / len(inputs)
                deviation = np.where(np.ptp(features, axis=0) > 0, np.sqrt(variance), 1)
        return cls(mean.astype(np.float32), deviation.astype(np.float32), scaling == "unit")

    def transform(self, inputs: np.ndarray) -> np.ndarray:
        features = convert_to_vectors(inputs)
        features -= self.mean
        features /= self.deviation
        if self.has_unit_length:
            features /= np.sqrt(np.einsum("ij,ij->i", features, features)).clip(1e-12)[:, None]
        return features


def convert_to_vectors(inputs: np.ndarray) -> np.ndarray:
    """Return a float32 copy of shape (N, D). N may be 0."""
    vectors = inputs.reshape(len(inputs), np.prod(inputs.shape[1:])).astype(np.float32)
    if inputs.dtype == np.uint8:
        vectors /= 255
    return vectors


def find_groups(data: NoisyData[np.ndarray]) -> np.ndarray:
    """Return each training sample's group index. Without `data.groups`, duplicates form groups."""
    if data.groups is not None:
        return np.unique(data.groups, return_inverse=True)[1]
    indices: dict[int, int] = {}
    hashes = (hash(each.tobytes()) for each in data.train.inputs)
    return np.array([indices.setdefault(each, len(indices)) for each in hashes])


def create_fold_masks(data: NoisyData[np.ndarray], fold_count: int) -> list[np.ndarray]:
    """Return a mask for each fold that is not empty, or no mask if there is only one group."""
    folds = nlbench.folds(data.train.labels, fold_count, data.rng, find_groups(data))
    return [folds == fold for fold in np.unique(folds)] if folds.any() else []


def select_label_values(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return values[i, labels[i]] for each row i."""
    return values[np.arange(len(labels)), labels]
