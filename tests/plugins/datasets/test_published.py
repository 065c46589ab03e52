"""The loaders of published datasets: on the real files, or on small ones in their format."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

import nlbench
from tests.helpers import REGISTRY, quick, write

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 32, 32, 3), np.uint8)


def read_dataset(spec, directory=Path("data")):
    return REGISTRY.build_plugin("dataset", spec).read(directory)


@pytest.mark.parametrize(
    ("name", "required_path", "train", "test", "classes", "first"),
    [
        ("mnist", "MNIST", (60_000, 28, 28, 1), 10_000, 10, "5"),
        ("fashion-mnist", "FashionMNIST", (60_000, 28, 28, 1), 10_000, 10, "Ankle boot"),
        ("cifar10", "cifar-10-batches-py", (50_000, 32, 32, 3), 10_000, 10, "frog"),
        ("reuters", "reuters-r8", (5485, 2000), 2189, 8, "earn"),
        ("twitter-pos", "twitter-pos", (19_442, 2000), 7152, 25, "O"),
    ],
)
def test_real_files(real_data, name, required_path, train, test, classes, first):
    data = read_dataset(name, real_data(required_path))
    assert (data.train.inputs.shape, len(data.test), len(data.classes)) == (train, test, classes)
    assert data.classes[data.train.labels[0]] == first


def test_a_subset_is_stratified_and_leaves_the_test_split_alone():
    whole, subset = read_dataset("digits"), read_dataset("digits:train=200")
    assert (len(whole.train), len(whole.test)) == (1297, 500)
    assert set(np.bincount(subset.train.labels)) <= {19, 20, 21}
    assert np.array_equal(subset.train.inputs, whole.train.inputs[subset.indices])
    assert np.array_equal(subset.test.inputs, whole.test.inputs)


def test_held_out_classes_leave_both_splits():
    data = read_dataset("digits:holdout=3")
    assert (len(data.classes), data.train.labels.max(), data.test.labels.max()) == (7, 6, 6)
    assert len(data.train) + len(data.outside) == 1297


@pytest.fixture
def skip_checksums(monkeypatch):
    for module in ("cifar", "svhn"):
        monkeypatch.setattr(
            f"torchvision.datasets.{module}.check_integrity", lambda path, md5: Path(path).exists()
        )


@pytest.mark.usefixtures("skip_checksums")
def test_cifar100_in_the_publishers_format():
    (directory := Path("data/cifar-100-python")).mkdir(parents=True)
    batch = {"data": PIXELS.transpose(0, 3, 1, 2).reshape(4, -1), "fine_labels": [99, 0, 1, 2]}
    meta = {"fine_label_names": [f"class{number}" for number in range(100)]}
    for name, content in (("train", batch), ("test", batch), ("meta", meta)):
        (directory / name).write_bytes(pickle.dumps(content))
    data = read_dataset("cifar100")
    assert np.array_equal(data.train.inputs, PIXELS)
    assert data.classes[data.test.labels[0]] == "class99"


@pytest.mark.usefixtures("skip_checksums")
def test_svhn_in_the_publishers_format_where_zero_is_ten():
    Path("data").mkdir()
    for split in ("train", "test"):
        savemat(
            f"data/{split}_32x32.mat",
            {"X": PIXELS.transpose(1, 2, 3, 0), "y": [[10], [1], [2], [9]]},
        )
    data = read_dataset("svhn")
    assert np.array_equal(data.test.inputs, PIXELS)
    assert data.train.labels.tolist() == [0, 1, 2, 9]


def test_awa_in_the_publishers_layout():
    root = Path("data/Animals_with_Attributes2")
    write(root / "classes.txt", "     1\tzebra\n     2\tgrizzly+bear\n")
    write(root / "predicate-matrix-binary.txt", "0 1 1\n1 0 1\n")
    for name, grey in (("zebra", 250), ("grizzly+bear", 50)):
        (root / "JPEGImages" / name).mkdir(parents=True)
        for number in range(10):
            Image.new("L", (40 + number, 30), grey).save(
                root / f"JPEGImages/{name}/{name}_1{number}.jpg"
            )
    data = read_dataset("awa:size=16")
    assert (data.classes, data.attributes[1].tolist()) == (("zebra", "grizzly+bear"), [1, 0, 1])
    assert (data.train.inputs.shape, np.bincount(data.test.labels).tolist()) == (
        (16, 16, 16, 3),
        [2, 2],
    )
    assert np.array_equal(data.train.inputs[:, 0, 0, 0] < 128, data.train.labels == 1)
    assert (
        quick(methods="ce", dataset="awa:size=16", noise="similarity:0.2").table.status[0] == "ok"
    )


def test_no_test_word_enters_a_vocabulary_and_an_image_backbone_is_refused():
    write("data/reuters-r8/r8-train-all-terms.txt", "earn\tprofit rose\nacq\tfirm buys firm\n" * 10)
    write("data/reuters-r8/r8-test-all-terms.txt", "acq\tunseen words\nearn\tprofit unseen\n")
    assert read_dataset("reuters").test.inputs.tolist() == [[0, 0, 0, 0], [0, 0, 1, 0]]
    with pytest.raises(nlbench.UsageError, match="lenet needs images"):
        quick(dataset="reuters", backbone="lenet")


def test_equally_frequent_words_enter_a_vocabulary_in_alphabetical_order():
    words = [f"w{number:03}" for number in range(300)]
    story = " ".join(words[::-1] + words[-5:])
    write("data/reuters-r8/r8-train-all-terms.txt", f"earn\t{story}\nacq\t{story}\n")
    write("data/reuters-r8/r8-test-all-terms.txt", "".join(f"acq\t{word}\n" for word in words))
    known = read_dataset("reuters:vocabulary=25").test.inputs.any(axis=1)
    assert np.flatnonzero(known).tolist() == [*range(20), *range(295, 300)]


def test_token_windows_stop_at_the_end_of_a_tweet():
    windows = REGISTRY.build_plugin("dataset", "twitter-pos").parse_windows(
        "I\tO\nwin\tV\n\nyes\t!\n"
    )
    assert windows == [(("", "I", "win"), "O"), (("I", "win", ""), "V"), (("", "yes", ""), "!")]
