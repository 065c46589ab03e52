from pathlib import Path

lazy from sklearn.feature_extraction.text import TfidfVectorizer

import nlbench
from nlbench_plugins.datasets._text import TextDataset

DIRECTORY = "noisyag-news"
TRAIN_FILE, TEST_FILE = "samples10000valMed.csv", "samplesTest.csv"
ORIGIN = "dataset/ of https://github.com/hhf-hd/NoisyAG-News"
CLASS_NAMES = {"0": "World", "1": "Sports", "2": "Business", "3": "Sci/Tech"}


class NoisyAgNews(TextDataset):
    """10,000 AG News stories in 4 classes, with crowd workers' labels from NoisyAG-News
    (Zhang et al., 2015)."""

    name = "noisyag-news"
    default_noise = ("human",)
    terms = (
        "The training set is a part of NoisyAG-News (MIT licence): the 10,000 texts of its "
        "medium-noise validation file. AG News is by Gulli, and Zhang et al. (2015)."
    )

    def load(self, data_directory: Path) -> nlbench.Data:
        train, test = (
            self.read_pairs(data_directory, name, "gt") for name in (TRAIN_FILE, TEST_FILE)
        )
        return self.vectorise_documents(TfidfVectorizer(sublinear_tf=True), train, test)

    def read_pairs(self, data_directory: Path, name: str, column: str) -> list[tuple[str, str]]:
        """Return (text, class) pairs. `column` is gt for true labels, and label for noisy ones."""
        pairs = self.read_columns(data_directory / DIRECTORY / name, "text", column, ORIGIN)
        if unknown_labels := {label for _, label in pairs} - CLASS_NAMES.keys():
            raise nlbench.UsageError(
                f"{name}: {column} has the value '{min(unknown_labels)}'; expected 0 to 3"
            )
        return [(text, CLASS_NAMES[label]) for text, label in pairs]
