import numpy as np
from pydantic import Field

import nlbench


class Similarity(nlbench.TransitionNoise):
    """Confuses classes by the cosine of their attributes or mean inputs (Ding et al., 2019)."""

    name, version = "similarity", 1
    aliases = ("structured",)
    rate: float = Field(ge=0, le=1, description="fraction of labels made wrong, from 0 to 1")

    def transition(self, data: nlbench.CleanData) -> np.ndarray:
        vectors = (
            compute_centred_class_means(data)
            if data.attributes is None
            else data.attributes.astype(float)
        )
        unit_vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
        identity = np.eye(len(vectors))
        # Rounded, so that floating-point error in a cosine of 0 cannot be a row's only weight.
        weights = (unit_vectors @ unit_vectors.T).round(9).clip(0) * (1 - identity)
        weights += (weights.sum(1, keepdims=True) == 0) * (1 - identity)
        return (1 - self.rate) * identity + self.rate * weights / weights.sum(1, keepdims=True)


def compute_centred_class_means(data: nlbench.CleanData) -> np.ndarray:
    """Return the class means minus their mean, since raw pixel vectors are nearly parallel."""
    inputs, labels = data.train.inputs.reshape(len(data.train), -1), data.train.labels
    present = np.unique(labels)
    means = np.zeros((len(data.classes), inputs.shape[1]))
    means[present] = [inputs[labels == label].mean(0, dtype=np.float64) for label in present]
    means[present] -= means[present].mean(0)
    return means
