"""The representations of a dataset's vectors that the learners take. None depends on a label."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.kernel_approximation import Nystroem
from sklearn.preprocessing import normalize

from nlbench.api import stream

MIN_TERM_COUNT, MAX_TERM_DENSITY = 100, 0.3
COMPONENT_COUNT, MAX_UNREDUCED_WIDTH, LANDMARK_COUNT = 100, 512, 400
MAX_FITTED_ROWS, CHUNK_CELLS = 5000, 2**24


@dataclass(frozen=True)
class Features:
    complete: np.ndarray | sparse.csr_array
    """All columns, divided by one factor such that a unit penalty suits a linear model."""
    terms: sparse.csr_array | None
    """The columns of term weights, if the vectors come from texts."""
    dense: np.ndarray
    """The other columns, and the leading components of `terms`."""
    reduced: np.ndarray
    """`dense`, or its leading components if it is wider than `MAX_UNREDUCED_WIDTH`."""

    @classmethod
    def from_vectors(cls, vectors: np.ndarray) -> Features:
        is_term = find_term_columns(vectors)
        dense = vectors[:, ~is_term]
        dense -= dense.mean(0)
        complete, terms = dense / compute_spread(dense), None
        if is_term.any():
            chunks = np.array_split(vectors, 1 + vectors.size // CHUNK_CELLS)
            terms = sparse.vstack([sparse.csr_array(chunk)[:, is_term] for chunk in chunks], "csr")
            complete = sparse.hstack([terms, sparse.csr_array(complete)], "csr")
            dense = np.hstack([dense, normalize(compute_components(terms))])
        is_wide = dense.shape[1] > MAX_UNREDUCED_WIDTH
        return cls(complete, terms, dense, compute_components(dense) if is_wide else dense)

    def fit_kernel_map(self) -> Nystroem:
        """Approximate a Gaussian kernel on `reduced` whose width is the samples' spread."""
        landmark_count = min(LANDMARK_COUNT, len(self.reduced))
        gamma = compute_spread(self.reduced) ** -2
        return Nystroem(gamma=gamma, n_components=landmark_count, random_state=0).fit(self.reduced)


def find_term_columns(vectors: np.ndarray) -> np.ndarray:
    """Mask the non-negative columns that are not indicators, if they are many and sparse."""
    sample = sample_rows(vectors)
    is_indicator = (sample == 1).any(0) & (sample == sample.astype(bool)).all(0)
    is_term = (vectors.min(0) >= 0) & ~is_indicator
    is_text = is_term.sum() >= MIN_TERM_COUNT and (sample[:, is_term] > 0).mean() < MAX_TERM_DENSITY
    return is_term & is_text


def compute_components[Matrix: (np.ndarray, sparse.csr_array)](matrix: Matrix) -> np.ndarray:
    sample = sample_rows(matrix)
    svd = TruncatedSVD(min(COMPONENT_COUNT, *sample.shape), n_iter=2, random_state=0)
    return svd.fit(sample).transform(matrix)


def compute_spread(features: np.ndarray) -> float:
    """The root mean squared distance from the centroid, or 1 if that is 0."""
    return float(np.sqrt(sample_rows(features).var(0).sum())) or 1


def sample_rows[Matrix: (np.ndarray, sparse.csr_array)](matrix: Matrix) -> Matrix:
    return matrix[stream("suspects").random(matrix.shape[0]) < MAX_FITTED_ROWS / matrix.shape[0]]
