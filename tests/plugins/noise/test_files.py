"""Noise that comes from a file: a user's matrix, and human labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import nlbench
from nlbench.testing.noise_checks import generate_clean_data
from tests.helpers import REGISTRY, corrupt, quick, write

ANIMALS = replace(generate_clean_data(2), classes=("cat", "dog"))


@pytest.mark.parametrize(
    "text",
    [
        "0.9,0.1\n0.3,0.7\n",
        "\ufeff0,9;0,1\r\n\r\n0,3;0,7\r\n",
        "90%,10%\n30%,70%",
        "0,1\n0.9,0.1\n0.3,0.7\n",
        ",0,1\n0,0.9,0.1\n1,0.3,0.7\n",
        "true,dog,cat\ncat,0.1,0.9\ndog,0.7,0.3\n",
        "dog,cat\n0.7,0.3\n0.1,0.9\n",
        "dog,0.7,0.3\ncat,0.1,0.9\n",
        "My matrix\n\n0.9,0.1\n0.3,0.7\n",
    ],
)
def test_matrix_file_variants_give_the_same_transition(text):
    write("T.csv", text)
    assert corrupt("matrix:T.csv", ANIMALS).transition == pytest.approx(
        np.array([[0.9, 0.1], [0.3, 0.7]])
    )


def test_a_first_row_of_zero_and_one_is_not_parsed_as_a_header():
    write("T.csv", "0,1\n1,0\n")
    assert corrupt("matrix:T.csv", ANIMALS).transition.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,0,0\n0,1,0\n0,0,1", "is 3 x 3, and the dataset's 2 classes need 2 x 2"),
        ("0.9,0.3\n0.1,0.7", "row 1 sums to 1.2, not 1; its columns do"),
        ("1.1,-0.1\n0,1", "negative or empty"),
        ("1,0\n,1", "negative or empty"),
        ("cow,hen\n1,0\n0,1", "'cow'"),
    ],
)
def test_a_bad_matrix_names_the_cause(text, cause):
    write("T.csv", text)
    with pytest.raises(nlbench.UsageError, match=cause):
        corrupt("matrix:T.csv", ANIMALS)


def test_an_edited_matrix_gets_no_stale_result():
    for shift in (0, 1):
        np.savetxt("T.csv", np.roll(np.eye(10), shift, 1), delimiter=",")
        table = quick(methods="ce", noise="matrix:T.csv", seeds=2 - shift).table
        assert table.noise_rate.tolist() == [shift] * (2 - shift)


def test_human_labels_have_the_published_rates_and_follow_a_subset(real_data):
    data_directory = real_data("cifar-n")
    whole, subset = (
        REGISTRY.build_plugin("dataset", spec).read(data_directory)
        for spec in ("cifar10", "cifar10:train=500")
    )
    published = {
        "aggregate": 9.01,
        "random1": 17.23,
        "random2": 18.12,
        "random3": 17.64,
        "worst": 40.21,
    }
    for name, rate in published.items():
        labels = corrupt(f"human:{name}", whole).labels
        assert 100 * (labels != whole.train.labels).mean() == pytest.approx(rate, abs=0.005)
    assert np.array_equal(whole.train.inputs[subset.indices], subset.train.inputs)
    assert np.array_equal(corrupt("human:worst", subset).labels, labels[subset.indices])


def make_cifar_like_data(classes):
    images = np.zeros((classes, 32, 32, 3), np.uint8)
    names = tuple(map(str, range(classes)))
    return nlbench.CleanData(nlbench.Samples(images, np.arange(classes)), names, np.arange(classes))


class Payload:
    def __reduce__(self):
        return Path("ran").touch, ()


def test_human_label_files_that_are_absent_mismatched_or_hold_code():
    path = Path("data/cifar-n/CIFAR-100_human.pt")
    with pytest.raises(nlbench.MissingData, match=r"CIFAR-100_human\.pt is missing: put"):
        corrupt("human:fine", make_cifar_like_data(100))
    path.parent.mkdir(parents=True)
    torch.save({"clean_label": np.arange(100), "noisy_label": np.zeros(100, int)}, path)
    assert not corrupt("human:fine", make_cifar_like_data(100)).labels.any()
    torch.save({"clean_label": np.arange(100)[::-1], "noisy_label": np.arange(100)}, path)
    with pytest.raises(nlbench.UsageError, match="do not match this dataset's"):
        corrupt("human:fine", make_cifar_like_data(100))
    torch.save({"clean_label": Payload()}, path)
    with pytest.raises(nlbench.UsageError, match="is not a valid CIFAR-N label file"):
        corrupt("human:fine", make_cifar_like_data(100))
    assert not Path("ran").exists()
