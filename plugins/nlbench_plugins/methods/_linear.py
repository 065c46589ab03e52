"""Linear classifiers, and the choice among them by held-out noisy labels."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import softmax

from nlbench import NoisyData, Samples
from nlbench_plugins.methods._features import Scaler, create_fold_masks, select_label_values

FOLD_COUNT, MIN_HELD_OUT_COUNT = 5, 5000
type Criterion = Literal["accuracy", "likelihood"]
type Selection = Literal["pooled", "folds"]


@dataclass(frozen=True)
class LinearModel:
    """softmax(xW + b). The bias of a class without samples is −∞."""

    weights: np.ndarray
    biases: np.ndarray
    transition: np.ndarray | None = None
    """T[i, j] = P(label j | class i), if the model estimates the noise."""

    def compute_probabilities(self, features: np.ndarray) -> np.ndarray:
        return softmax(features @ self.weights.astype(np.float32) + self.biases, axis=1)

    def compute_posterior(self, samples: Samples[np.ndarray]) -> np.ndarray:
        """Return P(class | x, label), or P(class | x) if the model has no transition matrix."""
        probabilities = self.compute_probabilities(samples.inputs)
        if self.transition is None:
            return probabilities
        probabilities *= self.transition.T[samples.labels]
        return probabilities / probabilities.sum(1, keepdims=True)

    def compute_total_score(self, samples: Samples[np.ndarray], criterion: Criterion) -> float:
        """Return the number of labels that are predicted, or their log-likelihood."""
        probabilities = self.compute_probabilities(samples.inputs)
        if criterion == "accuracy":
            return float((probabilities.argmax(1) == samples.labels).sum())
        if self.transition is not None:
            probabilities = probabilities @ self.transition
        return float(np.log(select_label_values(probabilities, samples.labels) + 1e-6).sum())


class ModelSelector[Setting: Hashable]:
    """Chooses the best of `settings`, or the first of several that tie, as `setting` and `model`.

    `fit_models(samples, settings)` returns a model for each setting. `selection="folds"` scores all
    folds. `"pooled"` scores the validation split, then folds up to `MIN_HELD_OUT_COUNT` samples.
    """

    def __init__(
        self,
        fit_models: Callable[
            [Samples[np.ndarray], Sequence[Setting]], Mapping[Setting, LinearModel]
        ],
        settings: Sequence[Setting],
        data: NoisyData[np.ndarray],
        scaler: Scaler,
        criterion: Criterion,
        selection: Selection = "pooled",
    ) -> None:
        self.fit_models, self.fold_masks = fit_models, create_fold_masks(data, FOLD_COUNT)
        self.train = Samples(scaler.transform(data.train.inputs), data.train.labels)
        self.fitted: dict[int | None, Mapping[Setting, LinearModel]] = {}
        held_out: dict[int | None, Samples[np.ndarray]] = {}
        if selection == "pooled" and len(validation := data.validation):
            held_out[None] = Samples(scaler.transform(validation.inputs), validation.labels)
        for fold, mask in enumerate(self.fold_masks):
            if selection == "folds" or sum(map(len, held_out.values())) < MIN_HELD_OUT_COUNT:
                held_out[fold] = self.train.take(mask)
        self.fitted = {fold: self.fit_without_fold(fold, settings) for fold in held_out}
        self.setting = max(
            settings,
            key=lambda setting: sum(
                self.fitted[fold][setting].compute_total_score(samples, criterion)
                for fold, samples in held_out.items()
            ),
        )
        self.model = self.fit_without_fold(None, [self.setting])[self.setting]

    def fit_without_fold(
        self, fold: int | None, settings: Sequence[Setting]
    ) -> Mapping[Setting, LinearModel]:
        """Reuse the models that were scored. With `fold=None`, use all training samples."""
        if fold in self.fitted:
            return self.fitted[fold]
        samples = self.train if fold is None else self.train.take(~self.fold_masks[fold])
        return self.fit_models(samples, settings)

    def compute_suspicion(self) -> np.ndarray:
        """Return 1 − P(class = label), from the chosen setting's model of the other folds."""
        scores = np.zeros(len(self.train))
        for fold, mask in enumerate(self.fold_masks):
            model, samples = self.fit_without_fold(fold, [self.setting]), self.train.take(mask)
            posterior = model[self.setting].compute_posterior(samples)
            scores[mask] = 1 - select_label_values(posterior, samples.labels)
        return scores
