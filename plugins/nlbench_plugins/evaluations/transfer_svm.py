from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import Field
lazy from sklearn.svm import LinearSVC

import nlbench
from nlbench_plugins.evaluations._transfer import Transfer, convert_to_stored_shape


class TransferSvm(Transfer):
    """A linear SVM on the frozen network's features of a clean target (Ding et al., 2019)."""

    name, version = "transfer-svm", 1
    reference_name = "The same SVM on raw pixels"
    c: float = Field(1, gt=0, description="liblinear's C")

    def score(
        self, fitted: nlbench.Fitted, truth: nlbench.Truth, context: nlbench.Context
    ) -> dict[str, Any]:
        model = fitted.model
        assert model is not None
        target = self.load_target(truth.test.inputs.shape[1:], context)
        outcomes = self.compute_outcomes(target, lambda x: model.outputs(x).features.cpu().numpy())
        return {"accuracy": outcomes.mean(), "outcomes": outcomes}

    def reference(self, shape: tuple[int, ...], context: nlbench.Context) -> float:
        def flatten_pixels(inputs: np.ndarray) -> np.ndarray:
            return inputs.reshape(len(inputs), -1) / (255 if inputs.ndim == 4 else 1)

        target = self.load_target(convert_to_stored_shape(shape), context)
        return self.compute_outcomes(target, flatten_pixels).mean()

    def compute_outcomes(
        self, target: nlbench.Data, extract_features: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        svm = LinearSVC(C=self.c, random_state=0).fit(
            extract_features(target.train.inputs), target.train.labels
        )
        return svm.predict(extract_features(target.test.inputs)) == target.test.labels
