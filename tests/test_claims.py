"""What the docs claim of the methods, at full size, on the seeds that no default was chosen on."""

import json
from pathlib import Path

import numpy as np
import pytest

import nlbench
from nlbench.training.devices import find_usable_devices, is_bfloat16_enabled

pytestmark = pytest.mark.slow

MODERN_METHODS = ["gce", "nce-rce", "jocor", "elr", "dividemix", "confident-learning"]
CLASSIC_METHODS = ["nld", "forward", "glc", "d2l", "decoupling", "mentornet"]
# docs/defaults.md says why these gain less than 5 points on digits.
MEMORISING_METHODS = ["balanced-ce", "boots", "d2l", "label-smoothing", "sam"]


@pytest.fixture(params=["float32", "bfloat16"])
def precision(request):
    if request.param == "bfloat16" and not is_bfloat16_enabled(
        find_usable_devices("auto")[0], "auto"
    ):
        pytest.skip("the device has no bfloat16 instructions")
    return request.param


def measure_accuracies(precision, **settings):
    table = nlbench.run(precision=precision, **settings).table
    table = table.query("privileges != 'annotations'")  # These labels have no votes.
    assert set(table.status) == {"ok"}
    return 100 * table.groupby("method").accuracy.mean()


def read_notes():
    return [json.loads(line) for line in Path("results/notes.jsonl").read_text().splitlines()]


def test_digits_at_uniform_noise(precision):
    methods = ["decode", "coteaching", "rog", "ir-shallow", "ir-shallow:weighted=false"]
    methods += MODERN_METHODS + CLASSIC_METHODS
    found = measure_accuracies(precision, methods=methods, noise="uniform:0.4")
    assert min(found.decode, found.coteaching) >= 91
    assert (found[CLASSIC_METHODS] > found.ce).all()
    assert (found[MODERN_METHODS] >= found.ce + 10).all()
    assert found["ir-shallow"] > found["ir-shallow:weighted=false"]
    learned = np.mean(
        [note["transition"] for note in read_notes() if note["method"] == "nld"], axis=0
    )
    assert np.abs(learned - np.where(np.eye(10), 0.6, 0.4 / 9)).max() < 0.1
    assert found.rog >= 87


def test_every_method_gains_five_points_on_digits(precision):
    found = measure_accuracies(precision, methods="all", noise="uniform:0.4", seeds=1)
    gains = found.drop(["ce", *MEMORISING_METHODS]) - found.ce
    assert gains[gains < 5].to_dict() == {}


def test_digits_without_noise(precision):
    found = measure_accuracies(precision, methods="decode,rog,coteaching", noise="none")
    assert found.ce >= 98
    assert (found - found.ce).abs().max() <= 1.5


def test_fashion_mnist_at_uniform_noise(real_data, precision):
    real_data("FashionMNIST")
    found = measure_accuracies(
        precision,
        methods="decode,rog,coteaching",
        dataset="fashion-mnist:train=10000",
        noise="uniform:0.4",
        seeds=3,
    )
    assert (found[["coteaching", "decode", "rog"]] >= [82, 79, 75]).all()


@pytest.mark.parametrize("rate", [0, 0.2, 0.4])
def test_the_estimated_rate_is_near_the_true_one(rate, precision):
    table = nlbench.run(
        methods="coteaching:rate=estimated", noise=f"uniform:{rate}", precision=precision
    ).table
    estimates = [note["estimated_noise_rate"] for note in read_notes() if note["method"] != "ce"]
    assert estimates == pytest.approx(table.groupby("seed").noise_rate.first().tolist(), abs=0.05)
