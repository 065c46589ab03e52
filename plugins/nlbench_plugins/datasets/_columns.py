"""Column encoders, fitted on training rows. Exported models store their fields by name as JSON."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
lazy from sklearn.feature_extraction import text as sklearn_text

import nlbench
from nlbench_plugins.datasets._dates import convert_to_seconds, has_day_first, parse_dates

MAX_CATEGORIES = 100
# Features are dense, so a table with many rows gets a smaller vocabulary.
MAX_TERMS, MAX_TERM_CELLS = 8000, 500_000_000
MAX_WORD_FRACTION = 5 / 8
MAX_SAMPLED_CHARACTERS = 2_000_000
MIN_TERM_FREQUENCY = 2
NGRAM_RANGE = (1, 3)
CYCLIC_DATE_PARTS = ("month", "day_of_week", "hour")
# Clipping stops an outlier, or a sentinel such as 999999, from destabilising training.
MAX_Z_SCORE = 10


@dataclass
class NumericEncoder:
    """Standardises columns, and imputes missing values with the mean."""

    means: list[float]
    deviations: list[float]
    gappy: list[int]
    """Indices of the columns with missing training values; each gets an indicator feature."""

    @classmethod
    def fit(cls, values: np.ndarray) -> NumericEncoder:
        values = np.where(np.isfinite(values), values, np.nan)
        with warnings.catch_warnings(action="ignore"):  # A column may be all missing.
            means, deviations = (
                statistic(values, 0, np.float64) for statistic in (np.nanmean, np.nanstd)
            )
        deviations = np.where(deviations > 1e-12 * np.abs(means), deviations, 1)
        missing_columns = np.flatnonzero(np.isnan(values).any(0))
        return cls(
            np.where(np.isnan(means), 0, means).tolist(),
            deviations.tolist(),
            missing_columns.tolist(),
        )

    def __call__(self, values: np.ndarray) -> np.ndarray:
        scaled = ((values - np.array(self.means)) / np.array(self.deviations)).astype(np.float32)
        is_missing = ~np.isfinite(values[:, self.gappy])
        return np.hstack(
            [np.nan_to_num(scaled, copy=False).clip(-MAX_Z_SCORE, MAX_Z_SCORE), is_missing]
        )


@dataclass
class CategoricalEncoder:
    """One-hot encodes the most frequent values that occur more than once."""

    values: list[str]

    @classmethod
    def fit(cls, texts: np.ndarray) -> CategoricalEncoder:
        counts = pd.Series(texts).value_counts(sort=False).sort_index()
        return cls(list(counts[counts > 1].nlargest(MAX_CATEGORIES).index))

    def __call__(self, texts: np.ndarray) -> np.ndarray:
        return pd.Index(self.values).get_indexer(texts)[:, None] == np.arange(len(self.values))


@dataclass
class DateEncoder:
    """Standardises the time and the day of the month, and one-hot encodes the cyclic parts."""

    is_day_first: bool
    numbers: dict[str, Any]
    """The fields of the `NumericEncoder` of the timestamp and the day of the month."""
    parts: dict[str, list[int]]
    """The training values of each of `CYCLIC_DATE_PARTS` that varies."""

    @classmethod
    def fit(cls, texts: np.ndarray) -> DateEncoder:
        dates = parse_dates(texts, is_day_first := has_day_first(texts))
        values = {part: np.unique(getattr(dates.dropna(), part)) for part in CYCLIC_DATE_PARTS}
        parts = {part: each.tolist() for part, each in values.items() if len(each) > 1}
        return cls(is_day_first, vars(NumericEncoder.fit(cls.compute_numbers(dates))), parts)

    @staticmethod
    def compute_numbers(dates: pd.DatetimeIndex) -> np.ndarray:
        return np.column_stack([convert_to_seconds(dates), dates.day])

    def __call__(self, texts: np.ndarray) -> np.ndarray:
        dates = parse_dates(texts, self.is_day_first)
        one_hot = (
            np.asarray(getattr(dates, part))[:, None] == values
            for part, values in self.parts.items()
        )
        return np.hstack([NumericEncoder(**self.numbers)(self.compute_numbers(dates)), *one_hot])


@dataclass
class TextEncoder:
    """Computes TF-IDF over the most frequent words, and over character n-grams.

    The n-grams cover scripts without spaces, and combining marks, at which the word pattern splits.
    """

    words: list[str]
    rarities: list[float]
    """Each word's inverse document frequency."""
    ngrams: list[str] = field(default_factory=list)
    ngram_rarities: list[float] = field(default_factory=list)

    @classmethod
    def fit(cls, texts: np.ndarray) -> TextEncoder:
        size = min(MAX_TERMS, MAX_TERM_CELLS // len(texts))
        words, rarities = select_terms(*count_words(texts), int(size * MAX_WORD_FRACTION))
        # The number of distinct n-grams, and so the memory, grows with the length of the sample.
        fraction = MAX_SAMPLED_CHARACTERS / max(1, sum(map(len, texts)))
        sample = texts[nlbench.stream("n-grams").random(len(texts)) < fraction]
        return cls(words, rarities, *select_terms(*count_ngrams(sample), size - len(words)))

    def __call__(self, texts: np.ndarray) -> np.ndarray:
        blocks = [scipy.sparse.csr_array((len(texts), 0), dtype=np.float32)]
        for count_terms, terms, rarities in (
            (count_words, self.words, self.rarities),
            (count_ngrams, self.ngrams, self.ngram_rarities),
        ):
            if terms:
                transformer = sklearn_text.TfidfTransformer(sublinear_tf=True)
                transformer.idf_ = np.array(rarities, np.float32)
                blocks.append(transformer.transform(count_terms(texts, terms)[0]))
        return scipy.sparse.hstack(blocks).toarray()


def count_words(
    texts: np.ndarray, vocabulary: list[str] | None = None, pattern: str = r"\w+"
) -> tuple[Any, np.ndarray]:
    """Return a sparse matrix of counts with a row for each text, and its columns' terms."""
    vectoriser = sklearn_text.CountVectorizer(
        token_pattern=pattern, vocabulary=vocabulary, dtype=np.float32
    )
    # The extra text prevents an empty vocabulary, which scikit-learn rejects.
    return vectoriser.fit_transform([*texts, "_"])[:-1], vectoriser.get_feature_names_out()


def count_ngrams(texts: np.ndarray, vocabulary: list[str] | None = None) -> tuple[Any, np.ndarray]:
    """Count as `count_words` does. No n-gram spans a space, so each token is analysed only once."""
    token_counts, tokens = count_words(texts, pattern=r"\S+")
    vectoriser = sklearn_text.CountVectorizer(
        analyzer="char_wb", ngram_range=NGRAM_RANGE, vocabulary=vocabulary, dtype=np.float32
    )
    return token_counts @ vectoriser.fit_transform(tokens), vectoriser.get_feature_names_out()


def select_terms(counts: Any, terms: np.ndarray, size: int) -> tuple[list[str], list[float]]:
    """Return the `size` terms that occur in the most texts, and their rarities."""
    frequencies = np.asarray((counts > 0).sum(0)).ravel()
    # `max_features` would break ties with an unstable sort, whose order depends on the CPU.
    indices = np.sort(np.argsort(-frequencies, kind="stable")[:size])
    indices = indices[frequencies[indices] >= MIN_TERM_FREQUENCY]
    rarities = sklearn_text.TfidfTransformer().fit(counts).idf_
    return terms[indices].tolist(), rarities[indices].tolist()
