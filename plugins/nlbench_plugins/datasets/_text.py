"""The base class and helpers of the text datasets."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

import nlbench

VOCABULARY_DESCRIPTION = "how many of the most frequent features to keep"


class TextDataset(nlbench.Dataset):
    backbone = "mlp"
    recipe = {"optimiser": "adam", "lr": 1e-3, "epochs": 15, "batch": 64}
    terms: ClassVar[str] = ""
    vocabulary: int = Field(2000, ge=10, le=50_000, description=VOCABULARY_DESCRIPTION)

    def note(self) -> str:
        return self.terms

    def read_files(self, directory: Path, names: Sequence[str], origin: str) -> list[str]:
        try:
            return [(directory / name).read_text(encoding="utf-8-sig") for name in names]
        except FileNotFoundError:
            raise nlbench.MissingData(
                f"{self.name} is missing: put {', '.join(names)}, from {origin}, in {directory}"
            ) from None

    def read_columns(
        self, path: Path, text_column: str, label_column: str, origin: str
    ) -> list[tuple[str, str]]:
        """Return the (text, label) pairs of a CSV or TSV file with a header."""
        [content] = self.read_files(path.parent, [path.name], origin)
        delimiter = "\t" if path.suffix == ".tsv" else ","
        rows = csv.DictReader(io.StringIO(content), delimiter=delimiter)
        pairs = [(row.get(text_column, ""), row.get(label_column, "")) for row in rows]
        if not pairs or not all(map(all, pairs)):
            raise nlbench.UsageError(
                f"{path}: expected a value for {text_column} and {label_column} in every row; "
                f"take the file from {origin}"
            )
        return [(unicodedata.normalize("NFC", text), label) for text, label in pairs]

    def vectorise_documents(
        self, vectoriser: Any, train: list[tuple[str, str]], test: list[tuple[str, str]]
    ) -> nlbench.Data:
        """As `vectorise_texts`, with a listing from which a text encoder takes the texts."""
        data, texts = self.vectorise_texts(vectoriser, train, test), [t for t, _ in train + test]
        splits = data.train, data.test
        hashes = np.array([hash(row.tobytes()) for split in splits for row in split.inputs])
        listing = nlbench.Listing(
            list(map(str, range(len(texts)))),
            np.concatenate([split.labels for split in splits]),
            groups=pd.factorize(hashes)[0],
            texts=texts,
        )
        return replace(data, listing=listing)

    @classmethod
    def read_texts(
        cls, source: Any, preprocessing: Mapping[str, Any]
    ) -> tuple[list[str], Sequence[str]]:
        """Read a list of strings, or a table with a column `text` and optionally `id`."""
        table = nlbench.Table(
            pd.DataFrame({"text": source}) if isinstance(source, list) else source
        )
        columns = {column.lower(): column for column in table.columns}
        if "text" not in columns:
            raise nlbench.UsageError(
                f"{table.name} has no column 'text', only {', '.join(table.columns[:20])}"
            )
        ids = table.read_texts(columns["id"]) if "id" in columns else range(len(table))
        texts = table.read_texts(columns["text"])
        return list(map(str, ids)), [unicodedata.normalize("NFC", text) for text in texts]

    def vectorise_texts(
        self, vectoriser: Any, train: list[tuple[Any, str]], test: list[tuple[Any, str]]
    ) -> nlbench.Data:
        """Build `Data` from (text, class) pairs, with a vocabulary of the training texts only."""
        classes = sorted({name for _, name in train + test})
        train_texts = [text for text, _ in train]
        counts = Counter(chain.from_iterable(map(vectoriser.build_analyzer(), train_texts)))
        # `max_features` would break ties with an unstable sort, whose order depends on the CPU.
        by_frequency = sorted(counts, key=lambda feature: (-counts[feature], feature))
        vectoriser.set_params(vocabulary=sorted(by_frequency[: self.vocabulary])).fit(train_texts)

        def build_samples(pairs: list[tuple[Any, str]]) -> nlbench.Samples[np.ndarray]:
            texts, names = zip(*pairs, strict=True)
            inputs = vectoriser.transform(texts).astype(np.float32).toarray()
            return nlbench.Samples(inputs, np.searchsorted(classes, np.array(names)))

        return nlbench.Data(build_samples(train), tuple(classes), test=build_samples(test))


def parse_tab_separated(lines: str, dataset: str) -> list[tuple[str, str]]:
    """Split each non-empty line at its first tab."""
    pairs = [line.partition("\t") for line in lines.split("\n") if line.strip()]
    if invalid_lines := [left for left, tab, _ in pairs if not tab]:
        raise nlbench.UsageError(f"{dataset}: the line '{invalid_lines[0][:40]}' has no tab")
    return [(left, right.strip()) for left, _, right in pairs]
