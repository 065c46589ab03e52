"""Columns that give the label away are left out, and valid predictors stay."""

import numpy as np
import pandas as pd
import pytest

import nlbench
from nlbench_plugins.datasets.table import OwnTable

ROW_COUNT = 240
RNG = np.random.default_rng(1)
NAMES = np.array(["oak", "ash", "elm"])
TRUTH = RNG.integers(3, size=ROW_COUNT)
NOISE = pd.DataFrame(RNG.normal(size=(ROW_COUNT, 2)), columns=["width", "depth"])


def corrupt_labels(labels, rate, class_count=3):
    offsets = RNG.integers(1, class_count, len(labels))
    return np.where(RNG.random(len(labels)) < rate, (labels + offsets) % class_count, labels)


VOTES = np.column_stack([corrupt_labels(TRUTH, 0.3) for _ in range(5)])
COUNTS = np.eye(3, dtype=int)[VOTES].sum(1)
LABELS = COUNTS.argmax(1)
BINARY_VOTES = np.column_stack([corrupt_labels(TRUTH % 2, 0.2, 2) for _ in range(3)])
PARTIAL_COUNTS = COUNTS + np.eye(3, dtype=int)[LABELS] * RNG.integers(2, size=(ROW_COUNT, 1))
SORTED = np.sort(TRUTH)
INDICES = np.arange(ROW_COUNT)


def read_frame(frame, **parameters):
    return OwnTable(source=frame, **parameters).read(None)


def get_feature_names(data):
    return [name for name, *_ in data.preprocessing["columns"]]


def name_columns(names, matrix):
    return dict(zip(names.split(), matrix.T, strict=True))


LEAKS = {
    "names": (LABELS, {"species": NAMES[LABELS]}),
    "codes": (NAMES[LABELS], {"kind": np.array([7, 2, 40])[LABELS]}),
    "partial-copy": (LABELS, {"species": np.where(INDICES % 3, NAMES[LABELS], "")}),
    "stale-copy": (LABELS, {"label_name": NAMES[TRUTH]}),
    "one-hot": (NAMES[LABELS], name_columns("u v w", np.eye(3)[LABELS])),
    "named-raters": (LABELS, name_columns("rater_1 coderB", VOTES[:, :2])),
    "people": (NAMES[LABELS], name_columns("ann bob", np.char.upper(NAMES[VOTES[:, :2]]))),
    "numbered-votes": (LABELS, name_columns("p q r s t", VOTES)),
    "binary-votes": (BINARY_VOTES.sum(1) // 2, name_columns("ann bob cem", BINARY_VOTES)),
    "vote-list": (NAMES[LABELS], {"answers": list(map(str, NAMES[VOTES].tolist()))}),
    "joined-votes": (NAMES[LABELS], {"answers": list(map("|".join, NAMES[VOTES]))}),
    "named-counts": (NAMES[TRUTH], name_columns("n_oak n_ash n_elm", COUNTS)),
    "numbered-counts": (TRUTH, name_columns("votes_0 votes_1 votes_2", COUNTS)),
    "fractions": (LABELS, name_columns("u v w", COUNTS / 5)),
    "varying-total": (LABELS, name_columns("u v w", PARTIAL_COUNTS)),
    "one-count": (BINARY_VOTES.sum(1) // 2, {"yes_votes": BINARY_VOTES.sum(1)}),
    "serial": (SORTED, {"entry": INDICES + 1}),
    "shuffled-serial": (TRUTH, {"entry": 10 * TRUTH.argsort().argsort()}),
    "serial-with-gaps": (SORTED, {"entry": RNG.integers(1, 9, ROW_COUNT).cumsum()}),
    "serial-by-class": (SORTED, {"entry": INDICES + 5000 * SORTED}),
    "restarting-serial": (SORTED, {"entry": INDICES - np.searchsorted(SORTED, SORTED)}),
    "repeated-serial": (SORTED, {"batch": INDICES // 4}),
    "numbered-name": (SORTED, {"title": [f"Tree {index}" for index in INDICES]}),
    "timestamp": (
        corrupt_labels(SORTED, 0.2),
        {"saved": pd.date_range("2021-03-01", periods=ROW_COUNT, freq="7h")},
    ),
    "unix-time": (SORTED, {"saved": 1.7e9 + RNG.exponential(500, ROW_COUNT).cumsum()}),
}


@pytest.mark.parametrize(("labels", "columns"), LEAKS.values(), ids=LEAKS)
def test_a_leaking_column_is_left_out_and_named(labels, columns):
    data = read_frame(NOISE.assign(label=labels, **columns))
    assert get_feature_names(data) == ["width", "depth"]
    assert all(f"'{column}'" in data.description for column in columns)


def test_keep_restores_a_column():
    frame = NOISE.assign(label=LABELS, species=NAMES[LABELS], entry=INDICES, site_id=TRUTH)
    data = read_frame(frame, keep="species+site_id")
    assert get_feature_names(data) == ["width", "depth", "species", "site_id"]
    with pytest.raises(nlbench.UsageError, match=r"no column to learn from.*'species'.*keep=NAME"):
        read_frame(frame[["label", "species"]])


STRONG = corrupt_labels(TRUTH, 0.04)
PRICES = np.sort(RNG.integers(1000, 900_000, ROW_COUNT))
PREDICTORS = {
    "category": (NAMES[TRUTH], {"bark": np.array(["rough", "smooth", "flaky"])[STRONG]}),
    "finer-category": (TRUTH, {"town": np.array(list("abcdef"))[2 * TRUTH + INDICES % 2]}),
    "separated": (TRUTH, {"height": 20 * TRUTH + RNG.normal(size=ROW_COUNT)}),
    "threshold": (NOISE.width > 0, {}),
    "flags": (TRUTH % 2, {f"test{n}": corrupt_labels(TRUTH % 2, 0.1, 2) for n in range(5)}),
    "blobs": (TRUTH, name_columns("x0 x1 x2", 30 * np.eye(3)[TRUTH] + VOTES[:, :3])),
    "one-hot-category": (TRUTH, name_columns("u v w", np.eye(3)[STRONG])),
    "earlier-state": (NAMES[TRUTH], {"previous_species": NAMES[STRONG]}),
    "sorted-by-price": (PRICES > 400_000, {"price": PRICES}),
    "sorted-by-class": (SORTED, {"age": 20 * SORTED + RNG.integers(30, size=ROW_COUNT)}),
    "panel": (INDICES // 80, {"year": 1940 + INDICES % 80}),
    "cyclic": (INDICES % 24 > 11, {"hour": INDICES % 24}),
    "daily": (INDICES % 7 > 4, {"day": pd.date_range("2021-03-01", periods=ROW_COUNT)}),
    "common-names": (TRUTH, {"lead_time": STRONG * 9, "score": STRONG / 2, "judge": INDICES % 4}),
}


@pytest.mark.parametrize(("labels", "columns"), PREDICTORS.values(), ids=PREDICTORS)
def test_a_valid_predictor_stays(labels, columns):
    data = read_frame(NOISE.assign(label=labels, **columns))
    assert get_feature_names(data) == ["width", "depth", *columns]
    assert len(set(data.listing.groups)) == ROW_COUNT


ITEMS = np.tile(np.arange(ROW_COUNT // 3), 3)
ANNOTATORS = np.repeat(["ann", "bob", "cem"], ROW_COUNT // 3)
SENTENCES = np.array([" ".join(RNG.choice([*NAMES, "by", "near"], 9)) for _ in ITEMS])[ITEMS]
ITEM_FEATURES = {"width": NOISE.width[ITEMS].array, "depth": NOISE.depth[ITEMS].array}
SECONDS = RNG.gamma(2, 3, ROW_COUNT)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"note": SENTENCES, "annotator": ANNOTATORS, "lead_time": SECONDS}, ["note"]),
        ({"note": SENTENCES, "WorkerId": ANNOTATORS, "seconds": SECONDS}, ["note"]),
        ({**ITEM_FEATURES, "user": ANNOTATORS, "seconds": SECONDS}, ["width", "depth"]),
        ({**ITEM_FEATURES, "seconds": SECONDS}, ["width", "depth", "seconds"]),
        ({"note": SENTENCES, "aspect": ANNOTATORS}, ["note", "aspect"]),
        ({"id": ITEMS, "seconds": SECONDS}, ["seconds"]),
    ],
)
def test_the_rows_of_an_item_stay_in_one_split(columns, expected):
    data = read_frame(pd.DataFrame(columns).assign(label=TRUTH))
    items = ITEMS[np.array(data.listing.ids, int)]
    assert get_feature_names(data) == expected
    assert not set(items[: len(data.train)]) & set(items[len(data.train) :])
    assert len(set(data.listing.groups)) == ROW_COUNT // 3


@pytest.mark.parametrize("labels", [NAMES[TRUTH], TRUTH % 2], ids=["names", "binary"])
def test_the_columns_of_suspects_are_no_features(labels):
    frame = NOISE.assign(
        label=labels,
        score=RNG.random(ROW_COUNT),
        suggested=RNG.permutation(labels),
        flagged=INDICES < 9,
        audit=INDICES % 5 == 0,
        verified=np.where(INDICES < 9, labels.astype(str), ""),
    )
    for source in (frame, frame.assign(verified=""), frame.drop(columns="suggested")):
        assert get_feature_names(read_frame(source)) == ["width", "depth"]
    own_score = NOISE.assign(label=labels, score=TRUTH + SECONDS, verified=frame.verified)
    assert get_feature_names(read_frame(own_score)) == ["width", "depth", "score"]
