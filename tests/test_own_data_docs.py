"""The commands of docs/own-data.md, from an export to a reviewed file and a model."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.processes

CLASSES = np.array(["billing", "login", "shipping"])


def create_tickets(count, rng):
    truth = rng.integers(3, size=count)
    texts = [" ".join(f"w{word}" for word in rng.integers(0, 40, 8) + 30 * each) for each in truth]
    return pd.DataFrame({"id": [f"T-{n}" for n in range(count)], "text": texts}), truth


def test_the_documented_commands_lead_to_an_accurate_model(cli):
    page = (ROOT / "docs/own-data.md").read_text(encoding="utf-8")
    before_review, after_review = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)[:2]

    def run_commands(block):
        results = [cli(*shlex.split(line)[1:]) for line in block.splitlines()]
        assert [status for status, _, _ in results] == [0] * len(results), results
        return "".join(output for _, output, _ in results)

    rng = np.random.default_rng(0)
    tickets, truth = create_tickets(400, rng)
    is_wrong = rng.random(400) < 0.15
    tickets.assign(label=CLASSES[(truth + is_wrong) % 3]).to_csv("tickets.csv", index=False)
    new_tickets, new_truth = create_tickets(100, rng)
    new_tickets.to_csv("new-tickets.csv", index=False)

    run_commands(before_review)
    review = pd.read_csv("review/suspects.csv", index_col="id").reindex(tickets.id)
    assert (review.flagged == is_wrong).mean() > 0.97
    review["verified"] = np.where(review.flagged | review.audit, CLASSES[truth], "")
    review.to_csv("reviewed.csv")

    output = run_commands(after_review)
    assert f"{is_wrong[review.audit].mean():.1%} of 400 labels" in output
    assert "trained again on 400 samples" in output
    assert "unverified" not in output
    methods = set(pd.read_csv("results/results.csv").method)
    assert methods == {"ce", "decode", "rog", "boosted-trees", "linear-probe"}
    predictions = pd.read_csv("predictions.csv")
    assert predictions.id.tolist() == new_tickets.id.tolist()
    assert (predictions.label == CLASSES[new_truth]).mean() > 0.97
    assert predictions.filter(like="p_").columns.tolist() == [f"p_{name}" for name in CLASSES]
