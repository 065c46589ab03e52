from pathlib import Path

lazy from sklearn.feature_extraction.text import TfidfVectorizer

import nlbench
from nlbench_plugins.datasets._text import TextDataset, parse_tab_separated

FILES = ("r8-train-all-terms.txt", "r8-test-all-terms.txt")


class Reuters(TextDataset):
    """7,674 Reuters-21578 news stories in 8 classes, as TF-IDF (Cardoso-Cachopo, 2007)."""

    name = "reuters"
    aliases = ("reuters-r8", "r8")

    def load(self, data_directory: Path) -> nlbench.Data:
        contents = self.read_files(data_directory / "reuters-r8", FILES, "Cardoso-Cachopo's R8")
        train, test = (
            [(text, name) for name, text in parse_tab_separated(each, self.name)]
            for each in contents
        )
        return self.vectorise_documents(TfidfVectorizer(sublinear_tf=True), train, test)
