import numpy as np
from pydantic import Field
from scipy.special import ndtr, ndtri, softmax

import nlbench


class InstanceDependent(nlbench.Noise):
    """Each sample has its own flip rate, and its input selects the wrong label
    (Xia et al., 2020)."""

    name, version = "instance", 1
    aliases = ("instance-dependent", "idn")
    rate: float = Field(ge=0, le=1, description="mean flip rate before truncation, from 0 to 1")
    deviation: float = Field(
        0.1, gt=0, description="standard deviation of the flip rates before truncation to [0, 1]"
    )

    def corrupt(self, data: nlbench.CleanData, context: nlbench.Context) -> nlbench.Corruption:
        labels, rng, class_count = data.train.labels, context.rng, len(data.classes)
        if self.rate == 0:  # Truncation would still leave 8% wrong.
            return nlbench.Corruption(labels)
        low, high = ndtr((np.array([0, 1]) - self.rate) / self.deviation)
        quantiles = low + (high - low) * rng.random(len(labels))
        flip_rates = self.rate + self.deviation * ndtri(quantiles)
        inputs = data.train.inputs.reshape(len(labels), -1)
        probabilities = np.empty((len(labels), class_count))
        for label in range(class_count):
            is_member = labels == label
            scores = inputs[is_member] @ ndtri(rng.random((inputs.shape[1], class_count)))
            scores[:, label] = -np.inf
            probabilities[is_member] = flip_rates[is_member, None] * softmax(scores, axis=1)
            probabilities[is_member, label] = 1 - flip_rates[is_member]
        return nlbench.Corruption(nlbench.draw(probabilities, rng))
