"""Tables with known wrong labels. `suspects` was developed on other tables.

Each entry of `TABLES` takes the fixture `real_data`, and returns a data frame and a mask of its
wrong labels.
"""

import numpy as np
import pandas as pd
from sklearn import datasets
from statsmodels.datasets import anes96, fair, modechoice


def add_noise(features, truth, kind, rate):
    truth, classes = pd.factorize(np.asarray(truth), sort=True)
    rng = np.random.default_rng(0)
    is_wrong = rng.random(len(truth)) < rate
    shifts = rng.integers(1, len(classes), len(truth)) if kind == "uniform" else 1
    labels = (truth + is_wrong * shifts) % len(classes)
    return pd.DataFrame(features).rename(columns=str).assign(label=labels), is_wrong


def make_synthetic_table(row_count, rate, **settings):
    features, truth = datasets.make_classification(row_count, 20, flip_y=0, **settings)
    return add_noise(features, truth, "uniform", rate)


def read_noisyag_news(real_data):
    frame = pd.read_csv(real_data("noisyag-news") / "noisyag-news/samples10000valMed.csv")
    return frame[["text", "label"]], (frame.label != frame["gt"]).to_numpy()


def read_headlines(real_data, language):
    directory = real_data("hausa-yoruba") / f"hausa-yoruba/{language}_newsclass"
    clean, noisy = (
        pd.read_csv(directory / f"{name}.tsv", sep="\t")
        for name in ("train_clean", "train_clean_noisy_labels")
    )
    frame = pd.DataFrame({"text": noisy.news_title, "label": noisy.label})
    return frame, (noisy.label != clean.label).to_numpy()


def read_reuters(real_data):
    path = real_data("reuters-r8") / "reuters-r8/r8-train-all-terms.txt"
    frame = pd.read_csv(path, sep="\t", names=["label", "text"], nrows=3000)
    return add_noise(frame[["text"]], frame.label, "pair", 0.15)


def read_election_survey(real_data):
    frame = anes96.load_pandas().data
    return add_noise(frame.drop(columns="vote"), frame.vote, "uniform", 0.15)


def read_marriage_survey(real_data):
    frame = fair.load_pandas().data
    return add_noise(frame.drop(columns="affairs"), frame.affairs > 0, "uniform", 0.1)


def read_travel_modes(real_data):
    frame = modechoice.load_pandas().data
    return add_noise(frame.drop(columns=["individual", "choice"]), frame.choice, "uniform", 0.15)


def read_diabetes(real_data):
    features, progression = datasets.load_diabetes(return_X_y=True)
    return add_noise(features, progression > np.quantile(progression, 2 / 3), "uniform", 0.15)


TABLES = {
    "rare-class": lambda _: make_synthetic_table(
        8000, 0.1, n_informative=8, n_redundant=4, weights=[0.95], class_sep=1.2, random_state=1
    ),
    "noisyag-news": read_noisyag_news,
    "yoruba": lambda real_data: read_headlines(real_data, "yoruba"),
    "reuters": read_reuters,
    "hausa": lambda real_data: read_headlines(real_data, "hausa"),
    "digits": lambda _: add_noise(*datasets.load_digits(return_X_y=True), "pair", 0.2),
    "cancer": lambda _: add_noise(*datasets.load_breast_cancer(return_X_y=True), "uniform", 0.2),
    "wine": lambda _: add_noise(*datasets.load_wine(return_X_y=True), "uniform", 0.2),
    "election-survey": read_election_survey,
    "marriage-survey": read_marriage_survey,
    "travel-modes": read_travel_modes,
    "diabetes": read_diabetes,
    "overlapping-classes": lambda _: make_synthetic_table(
        4000, 0.29, n_informative=10, n_classes=5, class_sep=0.9, random_state=2
    ),
}
