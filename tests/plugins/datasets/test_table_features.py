"""Texts in any script, dates, and a test set in a second file."""

import datetime
import json
import unicodedata

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier

import nlbench
from nlbench.store import compute_digest
from nlbench.tasks.records import create_dataset_record
from nlbench_plugins.datasets._columns import DateEncoder, TextEncoder
from nlbench_plugins.datasets.table import OwnTable

RNG = np.random.default_rng(2)
LABELS = np.arange(200) % 2


def read_source(source, **parameters):
    return OwnTable(source=source, **parameters).read(None)


def measure_accuracy(data):
    classifier = RidgeClassifier(0.1).fit(data.train.inputs, data.train.labels)
    return classifier.score(data.test.inputs, data.test.labels)


def get_kinds(data):
    return {name: kind for name, kind, _ in data.preprocessing["columns"]}


@pytest.mark.parametrize(
    ("keywords", "fillers", "filler_count", "separator"),
    [
        ("晴れ 台風", "今日 明日 東京 大阪 です ます の は", 5, ""),
        ("ดี ดุ", "วัน นี้ เรา เขา มาก ไป มา", 4, ""),
        ("கடி கடை", "நான் அது இது ஒரு மிக என்", 4, " "),
        ("red blue", " ".join(f"part{index}" for index in range(300)), 1, " "),
        ("😀 😡", "🌲 🚗 🏠 🎈 🐟 🍎", 4, ""),
    ],
    ids=["japanese", "thai", "tamil", "two-words", "emoji"],
)
def test_text_in_any_script_is_learned(keywords, fillers, filler_count, separator):
    texts = [
        separator.join(RNG.permutation([keyword, *RNG.choice(fillers.split(), filler_count)]))
        for keyword in np.array(keywords.split())[LABELS]
    ]
    data = read_source(pd.DataFrame({"note": texts, "label": LABELS}))
    assert get_kinds(data) == {"note": "text"}
    assert measure_accuracy(data) >= 0.95


def test_paths_and_serial_numbers_are_not_texts():
    columns = {
        "file": [f"my clips/c{label}/{index}.wav" for index, label in enumerate(LABELS)],
        "code": [f"c{label}-{index}" for index, label in enumerate(LABELS)],
        "town": RNG.choice(["New York", "San Jose", "Los Angeles"], 200),
    }
    data = read_source(pd.DataFrame(columns).assign(label=LABELS))
    assert set(get_kinds(data).values()) == {"categorical"}


def test_ngrams_have_their_tf_idf():
    encoder = TextEncoder.fit(np.array(["ab", "ba", "c"], object))
    assert (encoder.words, encoder.ngrams) == ([], [" ", "a", "b"])
    rarity = 1 + np.log(4 / 3)  # "a" is in two of three texts, and the padding " " in all.
    expected = np.array([1 + np.log(2), (1 + np.log(3)) * rarity, 0])
    [actual, empty] = encoder(np.array(["aaa", ""], object))
    assert actual == pytest.approx(expected / np.linalg.norm(expected))
    assert not empty.any()


def test_new_samples_get_the_training_features_and_texts():
    notes = [f"un h\xeatre n° {index % 70} du bois {index % 9}" for index in range(200)]
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(9000, size=200), "h")
    frame = pd.DataFrame({"note": notes, "seen": dates, "title": notes[::-1], "label": LABELS})
    data = read_source(frame)
    preprocessing = json.loads(json.dumps(data.preprocessing))
    new = frame.iloc[np.array(data.listing.ids, int)].drop(columns="label")
    new = new.assign(note=[unicodedata.normalize("NFD", note) for note in new.note])
    inputs = OwnTable.prepare(new, preprocessing)[1]
    assert np.array_equal(inputs, np.concatenate([data.train.inputs, data.test.inputs]))
    ids, texts = OwnTable.read_texts(new, preprocessing)
    assert (ids[:2], texts) == (["0", "1"], data.listing.texts)


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%S.000+09:00",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y",
        "%d-%b-%y",
        "%A, %B %d, %Y",
    ],
)
def test_the_weekday_of_a_date_is_learned(pattern):
    start = datetime.datetime(2019, 1, 1, 3)
    dates = [start + datetime.timedelta(int(days)) for days in RNG.integers(2000, size=200)]
    frame = pd.DataFrame([(d.strftime(pattern), d.weekday() > 4) for d in dates])
    data = read_source(frame.set_axis(["seen", "label"], axis=1))
    assert (get_kinds(data), data.train.inputs.shape[1]) == ({"seen": "date"}, 2 + 12 + 7)
    assert measure_accuracy(data) == 1


def test_dates_have_their_parts():
    encoder = DateEncoder.fit(np.array(["2024-01-10", "", "2024-03-30"], object))
    # Standardised time and day, their missing-value indicators, month, and weekday.
    assert encoder(np.array(["2024-03-30", "NA"], object)).tolist() == [
        [1, 1, 0, 0, 0, 1, 0, 1],
        [0, 0, 1, 1, 0, 0, 0, 0],
    ]


TRAIN = pd.DataFrame({"size": RNG.normal(size=60).round(3), "label": ["oak", "ash"] * 30})
TEST = pd.DataFrame({"label": ["ash", "", "oak"], "size": [5.0, 6.0, -7.0]})


def read_files(train, test, **parameters):
    train.to_csv("train.csv", index=False)
    test.to_csv("other.csv", index=False, sep=";", decimal=",")
    return read_source("train.csv", test="other.csv", **parameters)


def test_a_second_file_is_the_test_set():
    data = read_files(TRAIN.assign(rater1=TRAIN.label), TEST)
    expected = (np.array([5, -7]) - TRAIN["size"].mean()) / TRAIN["size"].std(ddof=0)
    assert data.test.inputs.ravel() == pytest.approx(expected)
    assert (len(data.train), data.test.labels.tolist()) == (60, [0, 1])
    assert data.listing.ids[59:] == ["59", "test:0", "test:2"]
    with_ids = read_files(TRAIN.assign(id=range(60)), TEST.assign(id=list("abc")))
    assert with_ids.listing.ids[59:] == ["59", "a", "c"]


def test_the_second_file_is_part_of_the_data_hash():
    hashes = []
    for size in (5.0, 5.0, 4.0):
        record = create_dataset_record(read_files(TRAIN, TEST.replace(5.0, size)))
        hashes.append(compute_digest(dict(record.arrays), dict(record.info)))
    assert hashes[0] == hashes[1] != hashes[2]


@pytest.mark.parametrize(
    ("train", "test", "cause"),
    [
        (TRAIN, TEST.rename(columns={"size": "area"}), "other.csv has no column 'size'"),
        (TRAIN, TEST.rename(columns={"label": "area"}), "other.csv has no column 'label'"),
        (TRAIN, TEST.assign(label="n/a"), "other.csv has no label"),
        (TRAIN.assign(split=["train", "test"] * 30), TEST, "both test=other.csv and the column"),
    ],
)
def test_a_bad_second_file_names_the_cause(train, test, cause):
    with pytest.raises(nlbench.UsageError, match=cause):
        read_files(train, test)
