import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

import nlbench


class CleanCentroids(nlbench.PostHocMethod):
    """Predicts the nearest class centre, leaving out the samples that lie nearer to another."""

    name = "clean-centroids"

    def fit(self, data: nlbench.NoisyData[nlbench.Taps]) -> None:
        *_, self.tap = data.train.inputs
        features, members = data.train.inputs[self.tap], np.eye(data.classes)[data.train.labels]
        self.place(features, members)
        agrees = self.predict(data.train.inputs).argmax(1) == data.train.labels
        self.place(features, members * agrees[:, None])

    def place(self, features: np.ndarray, members: np.ndarray) -> None:
        self.empty = members.sum(0) == 0
        self.centres = members.T @ features / members.sum(0).clip(1)[:, None]

    def predict(self, inputs: nlbench.Taps) -> np.ndarray:
        distances = cdist(inputs[self.tap], self.centres)
        return softmax(np.where(self.empty, -np.inf, -distances), axis=1)
