import re
from pathlib import Path

lazy from sklearn.feature_extraction.text import CountVectorizer

import nlbench
from nlbench_plugins.datasets._text import TextDataset, parse_tab_separated

FILES = ("oct27.train", "oct27.dev", "oct27.test")
ORIGIN = "data/twpos-data-v0.3/oct27.splits of https://github.com/brendano/ark-tweet-nlp"
Window = tuple[str, str, str]


class TwitterPos(TextDataset):
    """Tokens of tweets, each with its neighbours, and 25 parts of speech (Gimpel et al., 2011)."""

    name = "twitter-pos"
    aliases = ("twitter",)

    def load(self, data_directory: Path) -> nlbench.Data:
        contents = self.read_files(data_directory / "twitter-pos", FILES, ORIGIN)
        train, development, test = map(self.parse_windows, contents)
        vectoriser = CountVectorizer(analyzer=extract_features, lowercase=False)
        return self.vectorise_texts(vectoriser, train + development, test)

    def parse_windows(self, content: str) -> list[tuple[Window, str]]:
        """Return (window, tag) pairs. A blank line ends a tweet, and no window spans two."""
        windows = []
        for tweet in re.split(r"\n\s*\n", content):
            tagged = parse_tab_separated(tweet, self.name)
            tokens = ["", *(token for token, _ in tagged), ""]
            windows += [
                ((tokens[i], token, tokens[i + 2]), tag) for i, (token, tag) in enumerate(tagged)
            ]
        return windows


def extract_features(window: Window) -> list[str]:
    """Return the three words, and the middle one's affixes and shape, for unseen words."""
    before, word, after = (token.lower() for token in window)
    shape = re.sub(r"(.)\1+", r"\1", "".join(map(classify_character, window[1])))
    suffixes = (f"ends {word[-length:]}" for length in (1, 2, 3) if length < len(word))
    return [
        f"before {before}",
        f"word {word}",
        f"after {after}",
        f"shape {shape}",
        f"starts {word[0]}",
        *suffixes,
    ]


def classify_character(character: str) -> str:
    if character.isalpha():
        return "A" if character.isupper() else "a"
    return "0" if character.isdigit() else character
