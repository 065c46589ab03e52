"""The texts behind a dataset's inputs, which only a text encoder reads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nlbench.api.dataset import select_weighted_features
from nlbench.errors import Unsupported
from nlbench.store import Record
from nlbench.tasks.encoding import CHUNK_SIZE
from nlbench.tasks.text_encoding import create_text_record


@dataclass(frozen=True)
class DatasetTexts:
    """Kept out of the dataset's entry, so that they do not affect its `data_hash`."""

    by_array_name: Mapping[str, Sequence[str]]
    """A text for each row of the entry's `inputs`, `test_inputs` and `outside`."""
    non_text_weights: np.ndarray

    def create_chunk_records(self, texts: Sequence[str], inputs: np.ndarray) -> Iterator[Record]:
        for start in range(0, len(texts), CHUNK_SIZE):
            chunk = slice(start, start + CHUNK_SIZE)
            other_features = select_weighted_features(inputs[chunk], self.non_text_weights)
            yield create_text_record(texts[chunk], other_features)

    def find_texts(self, dataset: Record, noisy_inputs: np.ndarray) -> list[str]:
        """The text of each input that a noise generator drew from the dataset's own.

        Several texts may have equal counts, so an input that kept its index keeps its text.
        """
        by_hash = {
            hash(row.tobytes()): text
            for name in ("outside", "inputs")
            for row, text in zip(
                dataset.arrays.get(name, ()), self.by_array_name[name], strict=False
            )
        }
        clean_inputs, clean_texts = dataset.arrays["inputs"], self.by_array_name["inputs"]
        try:
            return [
                clean_texts[index]
                if index < len(clean_inputs) and np.array_equal(row, clean_inputs[index])
                else by_hash[hash(row.tobytes())]
                for index, row in enumerate(noisy_inputs)
            ]
        except KeyError:
            raise Unsupported(
                "the noise adds inputs that are not the dataset's own, so a text encoder has no "
                "texts for them; for open-set noise, add :holdout=N to the dataset"
            ) from None
