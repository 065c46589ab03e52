"""`suspects` with its default learners, and the review of its output."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import nlbench


def read_suspects():
    return pd.read_csv("results/suspects.csv", index_col="id", keep_default_na=False)


def test_right_labels_of_a_rare_class_are_not_suspects():
    rng = np.random.default_rng(0)
    truth, is_wrong = rng.random(1000) < 0.06, rng.random(1000) < 0.1
    frame = pd.DataFrame(rng.normal(size=(1000, 3)) + 3 * truth[:, None], columns=list("abc"))
    labels = np.where(truth ^ is_wrong, "fault", "ok")
    suspects = nlbench.suspects(frame.assign(label=labels), folds=2, debug=True)
    table = read_suspects().sort_index()
    assert average_precision_score(is_wrong, table.score) > 0.97
    assert (table.flagged != is_wrong).sum() <= 5
    assert suspects.noise_rate == pytest.approx(is_wrong.mean(), abs=0.01)
    expected = pd.Series(is_wrong).groupby(labels).mean().to_dict()
    assert dict(suspects.classes[["label", "noise_rate"]].values) == pytest.approx(
        expected, abs=0.03
    )
    expected_count = pytest.approx((is_wrong & ~truth).sum(), abs=5)
    assert suspects.confusions.iloc[0].tolist() == ["fault", "ok", expected_count]


@pytest.mark.processes
def test_a_review_in_suspects_csv_gives_a_measured_rate_and_a_verified_test_set(cli):
    rng = np.random.default_rng(0)
    truth, is_wrong = np.arange(300) % 2, rng.random(300) < 0.15
    texts = [" ".join(f"w{word}" for word in rng.integers(0, 90, 9) + 70 * each) for each in truth]
    names = np.array(["billing", "shipping"])
    pd.DataFrame({"text": texts, "label": names[truth ^ is_wrong]}).to_csv("mail.csv", index=False)
    spec, options = "mail.csv:review=results/suspects.csv", ("--folds", 3)
    assert f"--dataset {spec}" in cli("suspects", "--dataset", "mail.csv", *options)[1]
    first = read_suspects()
    assert first.text.sort_index().tolist() == texts
    is_reviewed = first.flagged | first.audit
    first["verified"] = np.where(is_reviewed, names[truth[first.index]], "")
    first.to_csv("results/suspects.csv")

    audit_ids = first.index[first.audit]
    for _ in range(2):  # The second run reads the verified labels that the first one wrote.
        output = cli("suspects", "--dataset", spec, *options)[1]
        assert f"{is_wrong[audit_ids].mean():.1%} of 300 labels\n  Measured" in output
    second = read_suspects()
    assert second.verified.to_dict() == first.verified.to_dict()
    last_rows = second.tail(is_reviewed.sum())
    assert set(last_rows.index) == set(first.index[is_reviewed])
    assert not last_rows.flagged.any()
    data = nlbench.dataset("mail.csv", review="results/suspects.csv").read(None)
    assert data.test_verified
    assert set(map(int, data.listing.ids[len(data.train) :])) == set(audit_ids)
