from typing import Literal

import numpy as np
from pydantic import Field
from scipy.special import expit, log_expit, softmax
lazy from sklearn.preprocessing import StandardScaler

import nlbench
from nlbench import NoisyData
from nlbench_plugins.backbones._pretrained import AlexNetFeatures
from nlbench_plugins.methods._logistic import fit_logistic

FOLD_COUNT = 5


class ImportanceReweighting(nlbench.StandaloneMethod):
    """One-vs-all logistic regressions with importance-weighted samples (Liu and Tao, 2016)."""

    name, version = "ir-shallow", 1
    aliases = ("ir",)
    privileges = ("transition-matrix",)
    tunable = {"c": nlbench.Range(1e-3, 10, log=True)}
    c: float = Field(0.03, gt=0, description="inverse strength of the L2 penalty")
    weighted: bool = Field(True, description="false gives the same classifiers unweighted")
    inputs: Literal["raw", "alexnet"] = Field(
        "raw", description="alexnet takes ImageNet AlexNet's features, as Ding et al. did"
    )

    def encoder(self) -> nlbench.Encoder | None:
        return AlexNetFeatures() if self.inputs == "alexnet" else None

    def used_privileges(self) -> tuple[str, ...]:
        return self.privileges if self.weighted else ()

    def check(self, setting: nlbench.Setting) -> None:
        if setting.transition is not None:
            compute_flip_rates(setting.transition, np.full(setting.classes, 1 / setting.classes))

    def fit(self, data: NoisyData[np.ndarray]) -> None:
        self.scaler = StandardScaler()
        inputs = self.scaler.fit_transform(flatten_inputs(data.train.inputs))
        is_positive = data.train.labels[:, None] == np.arange(data.classes)
        weights = np.ones(is_positive.shape)
        if self.weighted:
            priors = estimate_clean_priors(data.transition, is_positive.mean(0))
            rates = compute_flip_rates(data.transition, priors)
            weights = compute_importance_weights(
                self.predict_out_of_fold(inputs, is_positive, data.folds(FOLD_COUNT)),
                is_positive,
                *rates,
            )
        self.slopes, self.biases = fit_logistic(inputs, is_positive, weights, self.c)

    def predict_out_of_fold(
        self, inputs: np.ndarray, is_positive: np.ndarray, folds: np.ndarray
    ) -> np.ndarray:
        """Return P(t = +1 | x) for each class. A fold is held out by giving it weight 0."""
        classes = is_positive.shape[1]
        is_included = np.repeat(folds[:, None] != np.arange(FOLD_COUNT), classes, axis=1)
        slopes, biases = fit_logistic(inputs, np.tile(is_positive, FOLD_COUNT), is_included, self.c)
        logits = (inputs @ slopes + biases).reshape(len(inputs), FOLD_COUNT, classes)
        return expit(logits[np.arange(len(inputs)), folds].astype(np.float64))

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        logits = self.scaler.transform(flatten_inputs(inputs)) @ self.slopes + self.biases
        return softmax(log_expit(logits.astype(np.float64)), axis=1)


def flatten_inputs(inputs: np.ndarray) -> np.ndarray:
    return inputs.reshape(len(inputs), -1).astype(np.float32, copy=False)


def estimate_clean_priors(transition: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Solve πT = `observed` for the class priors π."""
    priors = np.linalg.lstsq(transition.T, observed)[0].clip(1e-9)
    return priors / priors.sum()


def compute_flip_rates(transition: np.ndarray, priors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's ρ₊ = P(t = −1 | y = c) and ρ₋ = P(t = +1 | y ≠ c)."""
    diagonal = transition.diagonal()
    positive_rate = 1 - diagonal
    negative_rate = (priors @ transition - priors * diagonal) / (1 - priors)
    if (is_uninformative := positive_rate + negative_rate >= 1 - 1e-9).all():
        raise nlbench.Unsupported("ir-shallow needs labels that are better than chance")
    # The weights are undefined where ρ₊ + ρ₋ ≥ 1. Rates of 0 leave only that class unweighted.
    return positive_rate * ~is_uninformative, negative_rate * ~is_uninformative


def compute_importance_weights(
    posterior: np.ndarray,
    is_positive: np.ndarray,
    positive_rate: np.ndarray,
    negative_rate: np.ndarray,
) -> np.ndarray:
    """Return (q − ρ₋ₜ) / ((1 − ρ₊ − ρ₋)·q), where q is the posterior of the observed t."""
    q = np.where(is_positive, posterior, 1 - posterior)
    excess = (q - np.where(is_positive, negative_rate, positive_rate)).clip(0)
    denominator = (1 - positive_rate - negative_rate) * q
    return np.divide(excess, denominator, out=np.zeros_like(q), where=q > 0)
