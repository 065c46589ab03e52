import numpy as np
from pydantic import Field
from sklearn.ensemble import ExtraTreesClassifier

import nlbench

NLBENCH_API = 1


class Trees(nlbench.StandaloneMethod):
    """Random trees whose leaves are too large to hold one wrong label alone."""

    name = "trees"
    leaf: int = Field(3, ge=1, description="the fewest samples in a leaf")

    def fit(self, data: nlbench.NoisyData[np.ndarray]) -> None:
        self.classes = data.classes
        seed = int(data.rng.integers(2**31))
        self.trees = ExtraTreesClassifier(5, min_samples_leaf=self.leaf, random_state=seed)
        self.trees.fit(data.train.inputs.reshape(len(data.train), -1), data.train.labels)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        # A class that no label names still needs its column.
        probabilities = np.zeros((len(inputs), self.classes))
        flat = inputs.reshape(len(inputs), -1)
        probabilities[:, self.trees.classes_] = self.trees.predict_proba(flat)
        return probabilities
