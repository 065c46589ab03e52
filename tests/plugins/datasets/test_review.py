"""Test sets of users' data: overlap with training, verified labels and the audit sample."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlbench

RNG = np.random.default_rng(0)
ROW_COUNT = 1500
TRUTH = np.array(["ash", "oak"])[RNG.integers(0, 2, ROW_COUNT)]
IS_WRONG = RNG.random(ROW_COUNT) < 0.2
FRAME = pd.DataFrame(
    {
        "id": [f"{index:04}" for index in range(ROW_COUNT)],
        "height": RNG.normal(size=ROW_COUNT),
        "label": np.where((TRUTH == "ash") == IS_WRONG, "oak", "ash"),
    }
)


def read_frame(frame, **parameters):
    return nlbench.dataset(frame, **parameters).read(None)


def get_test_ids(data):
    return set(data.listing.ids[len(data.train) :])


def get_audit_ids(data):
    return set(np.array(data.listing.ids)[data.listing.is_audited])


def verify_rows(mask):
    return FRAME.assign(verified=np.where(mask, TRUTH, ""))


def test_copies_of_training_rows_leave_the_test_split():
    copies = FRAME[:20].assign(id=[f"copy{index}" for index in range(20)])
    frame = pd.concat([FRAME[:150], copies]).assign(split=["train"] * 100 + ["test"] * 70)
    with pytest.warns(UserWarning, match="20 of the 70 test samples .* move to training"):
        data = read_frame(frame)
    assert (get_test_ids(data), len(data.train)) == (set(FRAME.id[100:150]), 120)


def test_a_test_split_of_mostly_copies_is_refused_unless_overlap_is_set():
    x, y = RNG.normal(size=(60, 2)), np.arange(60) % 2
    arrays = {"x_train": x[:50], "y_train": y[:50], "x_test": x[20:], "y_test": y[20:]}
    with pytest.raises(nlbench.UsageError, match=r"30 of the 40 test samples .* :overlap=true"):
        read_frame(arrays)
    with pytest.warns(UserWarning, match="30 of the 40"):
        assert len(read_frame(arrays, overlap=True).test) == 40


def test_the_audit_sample_depends_on_neither_labels_nor_row_order():
    expected = get_audit_ids(read_frame(FRAME))
    assert len(expected) == 200
    assert (
        get_audit_ids(read_frame(FRAME.assign(label=TRUTH, height=-FRAME.height)[::-1])) == expected
    )
    forward, backward = (read_frame(each.drop(columns="id")) for each in (FRAME, FRAME[::-1]))
    mirrored = {str(ROW_COUNT - 1 - int(index)) for index in get_audit_ids(backward)}
    assert get_audit_ids(forward) == mirrored


def test_the_audit_sample_has_at_least_ten_whole_groups():
    plots = FRAME.index // 25
    audit_ids = get_audit_ids(read_frame(FRAME.assign(plot=plots), group="plot"))
    assert pd.Series(plots[FRAME.id.isin(audit_ids)]).value_counts().tolist() == [25] * 10


def test_verified_suspects_correct_training_and_do_not_choose_the_test_set():
    data = read_frame(verify_rows(IS_WRONG))
    assert not data.test_verified
    assert get_test_ids(data) == get_test_ids(read_frame(FRAME))
    rows = np.array(data.listing.ids[: len(data.train)], int)
    assert np.array(data.classes)[data.train.labels].tolist() == TRUTH[rows].tolist()
    assert (data.verified >= 0).tolist() == IS_WRONG[rows].tolist()


@pytest.mark.parametrize(("skipped_count", "is_verified"), [(0, True), (10, True), (11, False)])
def test_the_audit_sample_is_the_test_set_once_95_percent_is_verified(skipped_count, is_verified):
    audit_ids = FRAME.id[FRAME.id.isin(get_audit_ids(read_frame(FRAME)))]
    reviewed_ids = set(audit_ids[skipped_count:])
    is_suspect = IS_WRONG & ~FRAME.id.isin(audit_ids)
    data = read_frame(verify_rows(FRAME.id.isin(reviewed_ids) | is_suspect))
    assert (data.test_verified, get_test_ids(data) == reviewed_ids) == (is_verified, is_verified)


def test_a_review_file_joins_by_id_as_a_spreadsheet_saves_it():
    Path("review.csv").write_text("id;verified\n7;OAK\n12;\n30;ash\n9999;oak\n")
    with pytest.warns(UserWarning, match="1 of the 3 verified ids, such as '9999'"):
        listing = read_frame(FRAME, review="review.csv").listing
    verified = pd.Series(listing.verified, listing.ids)
    assert verified[verified >= 0].to_dict() == {"0007": 1, "0030": 0}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,verified\n7,yes\n", "'yes' of the id '0007' is not a class; expected one of ash, oak"),
        ("id,verified\n7,oak\n7,ash\n", "different verified labels for the id '7'"),
        ("id,verified\nx,oak\n", "1 of the 1 verified ids"),
        ("row,verified\n7,oak\n", "no column 'id'"),
    ],
)
def test_an_invalid_review_file_is_refused(content, cause):
    Path("review.csv").write_text(content)
    with pytest.raises(nlbench.UsageError, match=cause):
        read_frame(FRAME[:50], review="review.csv")


def test_a_review_by_row_index_is_refused_after_rows_have_moved():
    frame = pd.DataFrame({"height": RNG.normal(size=20), "label": ["ash", "oak"] * 10})
    Path("review.csv").write_text("id,label,verified\n4,ash,ash\n")
    assert (read_frame(frame, review="review.csv").listing.verified >= 0).sum() == 1
    with pytest.raises(nlbench.UsageError, match="the label of row 4 differs"):
        read_frame(frame[1:], review="review.csv")


def test_equal_rows_of_a_few_categories_stay_in_a_given_test_split():
    answers = {name: RNG.choice(["low", "mid", "high"], 200) for name in ("age", "income")}
    frame = pd.DataFrame(answers).assign(label=TRUTH[:200], split=["train"] * 150 + ["test"] * 50)
    data = read_frame(frame)
    assert (len(data.test), len(set(data.listing.groups))) == (50, 200)
