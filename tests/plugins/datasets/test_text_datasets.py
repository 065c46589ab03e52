"""NoisyAG-News and the Hausa and Yorùbá headlines, with their publishers' noisy labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlbench
from nlbench.tasks import PluginContext
from tests.helpers import REGISTRY, quick

DATA_DIRECTORY = Path("data")
NEWS_CLASSES = np.array(["World", "Sports", "Business", "Sci/Tech"])
TRUE_INDICES = np.arange(40) % 4
NOISY_INDICES = np.where(np.arange(40) < 10, (TRUE_INDICES + 1) % 4, TRUE_INDICES)
TEXTS = [f'Story {index}, "topic{label}" Ọ̀jọ̀gbọ́n' for index, label in enumerate(TRUE_INDICES)]
HEADLINE_CLASSES = {
    "hausa": np.array(["Africa", "Health", "Nigeria", "World"]),
    "yoruba": np.array(["africa", "health", "sport", "world"]),
}


def write_news_files():
    (directory := DATA_DIRECTORY / "noisyag-news").mkdir(parents=True)
    table = pd.DataFrame({"label": NOISY_INDICES, "gt": TRUE_INDICES, "text": TEXTS, "group": 5})
    table.to_csv(directory / "samples10000valMed.csv", index=False)
    table[-8:].to_csv(directory / "samplesTest.csv", index=False)
    return NEWS_CLASSES


def write_headline_files(language):
    (directory := DATA_DIRECTORY / f"hausa-yoruba/{language}_newsclass").mkdir(parents=True)
    names = HEADLINE_CLASSES[language]
    table = pd.DataFrame({"news_title": TEXTS, "label": names[TRUE_INDICES]})
    table.to_csv(directory / "train_clean.tsv", sep="\t", index=False)
    table[-8:].to_csv(directory / "test.tsv", sep="\t", index=False)
    noisy = table.assign(label=names[NOISY_INDICES])
    noisy.to_csv(directory / "train_clean_noisy_labels.tsv", sep="\t")
    return names


def read_noisy_labels(dataset_spec, noise_spec, directory=DATA_DIRECTORY):
    data = REGISTRY.build_plugin("dataset", dataset_spec).read(directory)
    context = PluginContext(nlbench.stream("noise"), directory, {})
    return data, REGISTRY.build_plugin("noise", noise_spec).corrupt(data, context).labels


@pytest.mark.parametrize("subset", ["", ":train=20", ":imbalance_ratio=3"])
@pytest.mark.parametrize("name", ["noisyag-news", "hausa", "yoruba"])
def test_published_labels_and_texts_follow_their_samples(name, subset):
    names = write_news_files() if name == "noisyag-news" else write_headline_files(name)
    [noise_spec] = REGISTRY.find_type("dataset", name).default_noise
    data, noisy = read_noisy_labels(name + subset, noise_spec)
    classes, texts = np.array(data.classes), data.texts_by_array_name["inputs"]
    assert (len(data.train) < 40) == bool(subset)
    assert classes[data.train.labels].tolist() == names[TRUE_INDICES[data.indices]].tolist()
    assert classes[noisy].tolist() == names[NOISY_INDICES[data.indices]].tolist()
    assert texts == [TEXTS[index] for index in data.indices]


def test_rows_have_the_real_noise_rate_and_the_terms():
    write_news_files()
    table = quick(dataset="noisyag-news", methods="ce", noise="none,human").table.set_index("noise")
    assert table.noise_rate.to_dict() == {"none": 0, "human": 0.25}
    assert table.note.str.contains("a part of NoisyAG-News").all()
    assert not table.note.str.contains("CIFAR").any()


@pytest.mark.parametrize(
    ("dataset_spec", "noise_spec", "message"),
    [
        ("hausa", "human", "for noisyag-news alone; for CIFAR, name a label set"),
        ("noisyag-news", "rules", "for hausa and yoruba alone"),
        ("noisyag-news", "human:worst", "human:worst are for cifar10 alone"),
        ("hausa:holdout=1", "rules", "use the class 'World', which this dataset lacks"),
    ],
)
def test_labels_of_another_dataset_are_unsupported(dataset_spec, noise_spec, message):
    write_news_files()
    write_headline_files("hausa")
    with pytest.raises(nlbench.Unsupported, match=message):
        read_noisy_labels(dataset_spec, noise_spec)


def test_missing_and_malformed_files_are_named():
    with pytest.raises(nlbench.MissingData, match=r"put train_clean\.tsv, from .*uds-lsv"):
        read_noisy_labels("yoruba", "rules")
    write_headline_files("yoruba")
    path = DATA_DIRECTORY / "hausa-yoruba/yoruba_newsclass/train_clean_noisy_labels.tsv"
    pd.read_csv(path, sep="\t")[::-1].to_csv(path, sep="\t")
    with pytest.raises(nlbench.UsageError, match="have different texts"):
        read_noisy_labels("yoruba", "rules")
    path.write_text("<html>\nNot found\n")
    with pytest.raises(nlbench.UsageError, match="expected a value for news_title and label"):
        read_noisy_labels("yoruba", "rules")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "noise_spec", "required_path", "expected"),
    [
        ("noisyag-news", "human", "noisyag-news", (10_000, 7600, 4, 1975)),
        ("hausa", "rules", "hausa-yoruba", (2045, 582, 5, 1030)),
        ("yoruba", "rules", "hausa-yoruba", (1340, 379, 7, 446)),
    ],
)
def test_real_files(real_data, name, noise_spec, required_path, expected):
    data, noisy = read_noisy_labels(name, noise_spec, real_data(required_path))
    wrong_count = (noisy != data.train.labels).sum()
    assert (len(data.train), len(data.test), len(data.classes), wrong_count) == expected
