from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from pydantic import Field
from scipy.linalg import solve_triangular
from scipy.optimize import minimize
from scipy.special import expit, softmax

import nlbench
from nlbench import NoisyData, Samples, Taps

RIDGE, SHRINKAGE_IF_SINGULAR = 1e-6, 0.1
# These keep an absent class's logit, and the line search's exponentials, finite.
MIN_LOGIT, MAX_PARAMETER = -1e6, 20


@dataclass(frozen=True)
class Gaussians:
    """A Gaussian for each class, with one covariance Σ = (W Wᵀ)⁻¹."""

    means: np.ndarray
    whitener: np.ndarray
    log_priors: np.ndarray

    @classmethod
    def from_features(
        cls,
        features: np.ndarray,
        subsets: list[np.ndarray],
        priors: np.ndarray,
        shrinkage: float = 0,
    ) -> Gaussians:
        """Fit to each class's indices in `subsets`. Σ averages the covariances by `priors`."""
        width = features.shape[1]
        means, scaled = np.zeros((len(subsets), width)), []
        for label, indices in enumerate(subsets):
            if len(indices):
                means[label] = features[indices].mean(0, dtype=np.float64)
                weight = np.sqrt(priors[label] / len(indices))
                scaled.append((features[indices] - means[label]) * weight)
        residuals = np.concatenate(scaled)
        covariance = residuals.T @ residuals
        isotropic = np.eye(width) * (covariance.trace() / width or 1)
        if len(residuals) - len(scaled) < width:
            shrinkage = max(shrinkage, SHRINKAGE_IF_SINGULAR)
        covariance = (1 - shrinkage) * covariance + shrinkage * isotropic
        factor = np.linalg.cholesky(covariance + RIDGE * isotropic)
        log_priors = np.log(priors, out=np.full(len(subsets), -np.inf), where=priors > 0)
        return cls(means, solve_triangular(factor, np.eye(width), lower=True).T, log_priors)

    def compute_distances(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return each sample's squared Mahalanobis distance to its label's mean."""
        whitened = (features - self.means[labels]) @ self.whitener
        return np.einsum("ij,ij->i", whitened, whitened)

    def compute_logits(self, features: np.ndarray, equal_priors: bool = False) -> np.ndarray:
        """Return μᵀΣ⁻¹f − ½μᵀΣ⁻¹μ + log β."""
        centres = self.means @ self.whitener
        log_priors = np.where(np.isfinite(self.log_priors) & equal_priors, 0, self.log_priors)
        biases = log_priors - (centres**2).sum(1) / 2
        return features @ (self.whitener @ centres.T) + biases

    def calibrate_posterior(self, features: np.ndarray, labels: np.ndarray) -> Gaussians:
        """Refit the priors and the scale of Σ to held-out noisy labels."""
        scale, offsets = fit_scale_and_offsets(self.compute_logits(features), labels)
        whitener, log_priors = self.whitener * np.sqrt(scale), scale * self.log_priors + offsets
        return replace(self, whitener=whitener, log_priors=log_priors)


class RobustGenerative(nlbench.PostHocMethod):
    """Fits robust Gaussian classifiers to a trained network's layers (Lee et al., 2019)."""

    name, version = "rog", 2
    aliases = ("mcd-rog",)
    tunable = {"fraction": nlbench.Range(0.5, 1), "steps": (1, 2, 4)}
    presets = {"paper": {"shrinkage": 0, "priors": "equal", "weights": "filtered"}}
    estimator: Literal["mcd", "sample"] = Field(
        "mcd", description="minimum covariance determinant, or all samples"
    )
    ensemble: bool = Field(True, description="mix all taps, or use the last alone")
    weights: Literal["validation", "filtered", "equal"] = Field(
        "validation", description="how taps are weighted; filtered is the authors' objective"
    )
    fraction: float = Field(0.7, gt=0, le=1, description="fraction of each class that MCD keeps")
    steps: int = Field(1, ge=1, description="concentration steps")
    shrinkage: float = Field(0.3, ge=0, le=1, description="of MCD's Σ towards a multiple of I")
    priors: Literal["fitted", "observed", "equal"] = Field(
        "fitted", description="fitted to the validation split, the labels' frequencies, or equal"
    )

    def fit(self, data: NoisyData[Taps]) -> None:
        taps = list(data.train.inputs)[0 if self.ensemble else -1 :]
        self.gaussians = {tap: self.fit_gaussians(data.train.inputs[tap], data) for tap in taps}
        if self.priors == "fitted" and len(data.validation):
            self.gaussians = {
                tap: each.calibrate_posterior(data.validation.inputs[tap], data.validation.labels)
                for tap, each in self.gaussians.items()
            }
        self.mixture = np.full(len(taps), 1 / len(taps))
        if len(taps) > 1 and self.weights != "equal":
            if not len(data.validation):
                raise nlbench.Unsupported("without a validation split, rog needs weights=equal")
            self.mixture = self.fit_mixture(data.validation, data.classes)

    def fit_gaussians(self, features: np.ndarray, data: NoisyData[Taps]) -> Gaussians:
        labels = data.train.labels
        members = [np.flatnonzero(labels == label) for label in range(data.classes)]
        priors = np.array([len(indices) for indices in members]) / len(labels)
        if self.estimator == "sample" or self.fraction == 1:
            return Gaussians.from_features(features, members, priors)

        # Each step drops the samples along low-variance directions, so Σ needs `shrinkage`.
        def fit_to_nearest(distances: np.ndarray) -> Gaussians:
            nearest = (each[np.argsort(distances[each], kind="stable")] for each in members)
            subsets = [each[: max(1, int(self.fraction * len(each) + 1e-9))] for each in nearest]
            return Gaussians.from_features(features, subsets, priors, self.shrinkage)

        gaussians = fit_to_nearest(data.rng.random(len(labels)))
        for _ in range(self.steps):
            gaussians = fit_to_nearest(gaussians.compute_distances(features, labels))
        return gaussians

    def compute_posteriors(self, taps: Taps) -> np.ndarray:
        equal_priors = self.priors == "equal"
        logits = [each.compute_logits(taps[t], equal_priors) for t, each in self.gaussians.items()]
        return softmax(np.stack(logits), axis=2)

    def fit_mixture(self, validation: Samples[Taps], classes: int) -> np.ndarray:
        labels, posteriors = validation.labels, self.compute_posteriors(validation.inputs)
        likelihoods = posteriors[:, np.arange(len(labels)), labels].T
        if self.weights == "filtered":  # Solved by EM; the authors use Adam.
            tap, last = list(self.gaussians.items())[-1]
            distances = last.compute_distances(validation.inputs[tap], labels)
            order = np.argsort(distances, kind="stable")
            return fit_mixture_weights(likelihoods[order[: max(1, len(order) // 2)]])
        # A uniform component models the wrong labels, which otherwise favour high-entropy taps.
        uniform = np.full((len(labels), 1), 1 / classes)
        weights = fit_mixture_weights(np.hstack([likelihoods, uniform]))[:-1] + 1e-12
        return weights / weights.sum()

    def predict(self, inputs: Taps) -> np.ndarray:
        return np.tensordot(self.mixture, self.compute_posteriors(inputs), axes=1)

    def notes(self) -> dict[str, Any]:
        return {"tap_weights": dict(zip(self.gaussians, self.mixture.round(4), strict=True))}


def fit_scale_and_offsets(logits: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """Maximise the likelihood of `labels` under (1 − ε)·softmax(s·logits + b) + ε/C.

    ε accounts for wrong labels, whose frequencies overrate the rare classes. logit ε, log s
    and b have standard normal priors, since a validation split may have few samples of a class.
    """
    logits = (logits - logits.max(1, keepdims=True)).clip(min=MIN_LOGIT)
    class_count, indices = logits.shape[1], (np.arange(len(labels)), labels)

    def compute_loss_and_gradient(theta: np.ndarray) -> tuple[float, np.ndarray]:
        epsilon, scale, offsets = expit(theta[0]), np.exp(theta[1]), theta[2:]
        p = softmax(scale * logits + offsets, axis=1)
        clean = (1 - epsilon) * p[indices]
        likelihood = clean + epsilon / class_count
        p_clean = clean / likelihood
        p[indices] -= 1
        p *= p_clean[:, None]  # The gradient with respect to the scaled logits.
        gradient = np.r_[(p_clean - 1 + epsilon).sum(), scale * np.vdot(p, logits), p.sum(0)]
        return theta @ theta / 2 - np.log(likelihood).sum(), gradient + theta

    start = np.r_[0, -1, np.zeros(class_count)]
    bounds = [(-MAX_PARAMETER, MAX_PARAMETER)] * len(start)
    theta = minimize(compute_loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-12).x
    return np.exp(theta[1]), theta[2:]


def fit_mixture_weights(likelihoods: np.ndarray, iterations: int = 200) -> np.ndarray:
    """Fit the weights of fixed components, one for each column, by expectation-maximisation."""
    weights = np.full(likelihoods.shape[1], 1 / likelihoods.shape[1])
    for _ in range(iterations):
        joint = weights * (likelihoods + 1e-10)
        weights = (joint / joint.sum(1, keepdims=True)).mean(0)
    return weights
