from pathlib import Path
from typing import ClassVar

from pydantic import Field
lazy from sklearn.feature_extraction.text import TfidfVectorizer

import nlbench
from nlbench_plugins.datasets._text import VOCABULARY_DESCRIPTION, TextDataset

TRAIN_FILE, NOISY_FILE, TEST_FILE = "train_clean.tsv", "train_clean_noisy_labels.tsv", "test.tsv"
ORIGIN = "data/{} of https://github.com/uds-lsv/transfer-distant-transformer-african"


class Headlines(TextDataset):
    """The publishers' dev.tsv is not read: it has only true labels, which no method may see."""

    default_noise = ("rules",)
    directory_name: ClassVar[str]
    vocabulary: int = Field(5000, ge=10, le=50_000, description=VOCABULARY_DESCRIPTION)
    terms = (
        "The headlines and their labels are from Hedderich et al. (2020). No licence is "
        "stated, so do not redistribute them."
    )

    def load(self, data_directory: Path) -> nlbench.Data:
        train, test = (self.read_pairs(data_directory, name) for name in (TRAIN_FILE, TEST_FILE))
        # The default word pattern would split Yorùbá words at their combining tone marks.
        vectoriser = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True)
        return self.vectorise_documents(vectoriser, train, test)

    def read_pairs(self, data_directory: Path, name: str) -> list[tuple[str, str]]:
        path = data_directory / "hausa-yoruba" / self.directory_name / name
        return self.read_columns(path, "news_title", "label", ORIGIN.format(self.directory_name))


class Hausa(Headlines):
    """2,627 Hausa news headlines in 5 classes, with labels from keyword rules
    (Hedderich et al., 2020)."""

    name, directory_name = "hausa", "hausa_newsclass"


class Yoruba(Headlines):
    """1,719 Yorùbá news headlines in 7 classes, with labels from keyword rules
    (Hedderich et al., 2020)."""

    name, directory_name = "yoruba", "yoruba_newsclass"
