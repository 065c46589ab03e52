"""Linear discriminant analysis (LDA) with soft class memberships."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

import nlbench

MAX_FEATURE_COUNT, CHUNK_SIZE = 8192, 4096


def validate_feature_count(name: str, shape: tuple[int, ...]) -> None:
    if (feature_count := np.prod(shape)) > MAX_FEATURE_COUNT:
        raise nlbench.Unsupported(
            f"{name} needs a covariance of at most {MAX_FEATURE_COUNT} features, but got "
            f"{feature_count}; use a frozen backbone, or the prefix ce+ for a network's features"
        )


class Discriminant:
    """Factorises the total covariance S once, so that new memberships cost O(NDC + D²C).

    With centred class means M and priors π, the within-class covariance is Σ = S − Mᵀdiag(π)M.
    """

    def __init__(self, features: np.ndarray, ridge: float) -> None:
        self.mean = features.mean(0, dtype=np.float64)
        self.centred = features - self.mean.astype(np.float32)
        self.covariance = np.zeros((len(self.mean), len(self.mean)))
        for start in range(0, len(features), CHUNK_SIZE):
            chunk = self.centred[start : start + CHUNK_SIZE].astype(np.float64)
            self.covariance += chunk.T @ chunk
        self.covariance /= len(features)
        self.set_ridge(ridge)

    def set_ridge(self, ridge: float) -> None:
        """Regularise S and Σ by adding `ridge` times the mean variance to their diagonals."""
        regularised = self.covariance.copy(order="F")
        mean_variance = regularised.diagonal().mean() or 1
        regularised[np.diag_indices_from(regularised)] += ridge * mean_variance
        self.factor, self.ridge = cho_factor(regularised, overwrite_a=True), ridge

    def solve_classes(self, memberships: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return π (C,), M (C, D) and Σ⁻¹Mᵀ (D, C), the last by the Woodbury identity."""
        sizes = memberships.sum(0, dtype=np.float64)
        # Subnormal float32 numbers would make the matrix product very slow.
        memberships = np.where(memberships < 1e-20, 0, memberships).astype(np.float32)
        means = memberships.T @ self.centred / sizes.clip(1e-12)[:, None]
        priors, solved = sizes / sizes.sum(), cho_solve(self.factor, means.T, check_finite=False)
        correction = np.eye(len(priors)) - priors[:, None] * (means @ solved)
        return priors, means, np.linalg.solve(correction.T, solved.T).T

    def compute_projection(self, memberships: np.ndarray) -> np.ndarray:
        """Return the (D, C − 1) map onto the span of the class means, in which Σ is I."""
        priors, means, weights = self.solve_classes(memberships)
        eigenvalues, eigenvectors = np.linalg.eigh(means @ weights)
        rank = max(1, int(np.count_nonzero(priors)) - 1)
        eigenvalues, eigenvectors = eigenvalues[-rank:], eigenvectors[:, -rank:]
        scales = np.sqrt(eigenvalues.clip(1e-8 * eigenvalues[-1] + 1e-30))
        return (weights @ eigenvectors / scales).astype(np.float32)
