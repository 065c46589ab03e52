import numpy as np
from pydantic import Field

import nlbench


class Outliers(nlbench.Noise):
    """Mislabels the samples that look least like their class, as a hurried person might."""

    name = "outliers"
    rate: float = Field(ge=0, le=1, description="share of each class made wrong, from 0 to 1")

    def corrupt(self, data: nlbench.CleanData, context: nlbench.Context) -> nlbench.Corruption:
        inputs, truth = data.train.inputs.reshape(len(data.train), -1), data.train.labels
        labels, classes = truth.copy(), len(data.classes)
        for label in np.unique(truth):
            rows = np.flatnonzero(truth == label)
            oddness = np.linalg.norm(inputs[rows] - inputs[rows].mean(0), axis=1)
            oddest = rows[np.argsort(-oddness, kind="stable")[: round(self.rate * len(rows))]]
            labels[oddest] = (label + context.rng.integers(1, classes, len(oddest))) % classes
        return nlbench.Corruption(labels)
