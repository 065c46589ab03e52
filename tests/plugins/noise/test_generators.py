"""Realised noise against each generator's definition."""

import json
from compression import zstd
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import nlbench
from nlbench.testing.noise_checks import generate_clean_data
from nlbench_plugins.noise.asymmetric import CIFAR100_SUPERCLASSES
from nlbench_plugins.noise.human import read_label_sets
from tests.helpers import REGISTRY, corrupt, image_folder, quick

rates = st.integers(0, 100).map(lambda percent: percent / 100)
class_counts = st.sampled_from([2, 10, 100])
CIFAR100 = tuple(sorted(" ".join(CIFAR100_SUPERCLASSES).split()))


@cache
def make_clean_data(classes):
    return generate_clean_data(classes, class_size=20_000 // classes)


def assert_follows(corruption, truth, expected):
    assert corruption.transition == pytest.approx(expected, abs=1e-6)
    sizes = np.bincount(truth)[:, None]
    counts = nlbench.compute_confusion_matrix(truth, corruption.labels, len(expected)) * sizes
    low, high = stats.binom.interval(1 - 1e-9, sizes, np.clip(expected, 0, 1))
    assert ((low - 0.5 < counts) & (counts < high + 0.5)).all()
    assert (corruption.labels == truth).mean() == pytest.approx(
        expected.diagonal().mean(), abs=0.015
    )


def build_matrix(classes, entry):
    return np.array([[entry(i, j) for j in range(classes)] for i in range(classes)], float)


@given(rates, class_counts)
def test_uniform_and_pair(r, c):
    definitions = {
        f"uniform:{r}": lambda i, j: 1 - r if i == j else r / (c - 1),
        f"uniform:{r}:inclusive=true": lambda i, j: (1 - r) * (i == j) + r / c,
        f"pair:{r}": lambda i, j: (1 - r) * (i == j) + r * (j == (i + 1) % c),
    }
    for spec, entry in definitions.items():
        assert_follows(
            corrupt(spec, make_clean_data(c)),
            make_clean_data(c).train.labels,
            build_matrix(c, entry),
        )


@given(rates, class_counts)
def test_similarity_follows_the_attributes(r, c):
    attributes = np.random.default_rng(c).integers(0, 2, (c, 85))
    cosine = build_matrix(
        c, lambda i, j: (i != j) * attributes[i] @ attributes[j] / np.sqrt(attributes[j].sum())
    )
    expected = (1 - r) * np.eye(c) + r * cosine / cosine.sum(1, keepdims=True)
    corruption = corrupt(f"similarity:{r}", replace(make_clean_data(c), attributes=attributes))
    assert_follows(corruption, make_clean_data(c).train.labels, expected)


def test_similarity_of_class_means_clips_negatives_and_spreads_an_empty_row():
    means = np.array([[1, 0.2], [1, -0.2], [-2, 0]], np.float32) + 5
    three = nlbench.CleanData(nlbench.Samples(means, np.arange(3)), tuple("abc"))
    expected = [[0.6, 0.4, 0], [0.4, 0.6, 0], [0.2, 0.2, 0.6]]
    assert corrupt("similarity:0.4", three).transition == pytest.approx(np.array(expected))


CIFAR10 = "airplane automobile bird cat deer dog frog horse ship truck"
FASHION = "T-shirt/top Trouser Pullover Dress Coat Sandal Shirt Sneaker Bag Boot"


@pytest.mark.parametrize(
    ("names", "class_map"),
    [
        (CIFAR10.split(), {9: 1, 2: 0, 4: 7, 3: 5, 5: 3}),
        (FASHION.split(), {0: 6, 2: 4, 5: 7, 7: 5}),
        ("0123456789", {7: 1, 2: 7, 3: 8, 5: 6, 6: 5}),
    ],
)
@given(r=rates)
def test_asymmetric_maps(names, class_map, r):
    expected = build_matrix(10, lambda i, j: (1 - r) * (i == j) + r * (j == class_map.get(i, i)))
    corruption = corrupt(f"asymmetric:{r}", replace(make_clean_data(10), classes=tuple(names)))
    assert_follows(corruption, make_clean_data(10).train.labels, expected)


@pytest.mark.parametrize(
    ("groups", "cycle"), [("superclass", [4, 30, 55, 72, 95]), ("consecutive", [5, 6, 7, 8, 9])]
)
def test_cifar100_moves_within_groups_of_five(groups, cycle):
    corruption = corrupt(
        f"asymmetric:1:groups={groups}", replace(make_clean_data(100), classes=CIFAR100)
    )
    assert corruption.transition[cycle].argmax(1).tolist() == [*cycle[1:], cycle[0]]


def test_the_superclasses_are_the_publishers(real_data):
    path = real_data("cifar-n") / "cifar-n/CIFAR-100_human.pt"
    fine, coarse = read_label_sets(path, "clean_label", "clean_coarse_label")
    assert [
        " ".join(CIFAR100[c] for c in np.unique(fine[coarse == g])) for g in range(20)
    ] == CIFAR100_SUPERCLASSES


@settings(max_examples=10)
@given(rates, class_counts)
def test_instance_noise_has_the_truncated_normals_mean(r, c):
    expected = r and stats.truncnorm(-r / 0.1, (1 - r) / 0.1, r, 0.1).mean()
    wrong = corrupt(f"instance:{r}", make_clean_data(c)).labels != make_clean_data(c).train.labels
    assert wrong.mean() == pytest.approx(expected, abs=0.015)


def test_instance_noise_gives_equal_inputs_one_wrong_label():
    inputs = np.random.default_rng(0).integers(0, 256, (20, 6, 6, 1), np.uint8).repeat(50, 0)
    labels = corrupt(
        "instance:0.5",
        replace(make_clean_data(10), train=nlbench.Samples(inputs, np.zeros(1000, int))),
    ).labels
    wrong = [set(each) - {0} for each in labels.reshape(20, 50)]
    assert {len(each) for each in wrong} == {1}
    assert len(set.union(*wrong)) > 1


@settings(max_examples=10)
@given(rates, class_counts)
def test_open_set_replaces_a_fraction_of_each_class_and_keeps_the_labels(r, c):
    source = replace(make_clean_data(c), outside=np.full((7, 6, 6, 1), 3, np.uint8))
    corruption, labels = corrupt(f"open-set:{r}", source), source.train.labels
    replaced = (corruption.inputs != source.train.inputs).any((1, 2, 3))
    assert np.array_equal(corruption.labels, labels)
    assert np.array_equal(corruption.truth, np.where(replaced, -1, labels))
    assert set(np.bincount(labels, replaced)) == {round(r * 20_000 / c)}
    assert (corruption.inputs[replaced] == 3).all()


def test_open_set_draws_equally_from_each_source_and_never_from_a_shared_class():
    def make_source(value, names):
        train = nlbench.Samples(
            np.array([value, 0], np.uint8).repeat(48).reshape(2, 4, 4, 3), np.arange(2)
        )
        return nlbench.Data(train, names, test=train)

    class Context:
        rng = nlbench.stream(0)
        datasets = staticmethod(
            lambda spec: [make_source(10, ("cat", "0")), make_source(20, ("dog", "1"))]
        )

    corruption = REGISTRY.build_plugin("noise", "open-set:0.5").corrupt(make_clean_data(2), Context)
    values, counts = np.unique(
        corruption.inputs[corruption.truth < 0][:, 0, 0, 0], return_counts=True
    )
    assert (values.tolist(), counts.tolist()) == ([10, 20], [5000, 5000])


@pytest.mark.parametrize("classes", [2, 10, 100])
def test_the_simulated_web_pool_is_disjoint_with_its_stated_noise(classes):
    pool = 15_000 // classes
    source = replace(make_clean_data(classes), outside=np.zeros((1, 6, 6, 1), np.uint8))
    web = corrupt(f"web:clean=20:pool={pool}", source)
    truth, labels = web.truth[~web.trusted], web.labels[~web.trusted]
    assert set(np.bincount(web.labels[web.trusted])) == {20}
    assert np.array_equal(web.labels[web.trusted], web.truth[web.trusted])
    assert (len(truth), (truth < 0).mean()) == (15_000, 0.2)
    assert ((truth >= 0) & (truth != labels)).mean() == pytest.approx(0.1, abs=0.01)
    assert len(np.unique(web.inputs[web.truth >= 0], axis=0)) == (web.truth >= 0).sum()


@pytest.mark.parametrize("classes", [2, 10, 100])
def test_the_weak_labeller_keeps_a_stratified_subset_and_predicts_the_rest(classes):
    class Context:
        rng = nlbench.stream(0)

        def train(self, samples, count):
            assert set(np.bincount(samples.labels)) == {1000 // classes}
            return self

        def probabilities(self, inputs):
            return np.eye(classes)[(make_clean_data(classes).train.labels + 1) % classes]

    labels = (
        REGISTRY.build_plugin("noise", "weak-labeller")
        .corrupt(make_clean_data(classes), Context())
        .labels
    )
    assert np.bincount((labels - make_clean_data(classes).train.labels) % classes).tolist() == [
        1000,
        19_000,
    ]


def test_every_generator_runs_on_digits_and_records_its_noise():
    noise = "asymmetric:0.4,similarity:0.4,instance:0.4,weak-labeller,open-set:0.4,web,human:worst"
    results = quick(methods="glc", noise=noise)
    table = results.table[results.table.method == "glc"]
    assert table.status.tolist() == ["ok"] * 6 + ["skipped"]
    assert table.noise_rate.dropna().between(0.15, 0.9).all()
    recorded = [
        *map(json.loads, zstd.decompress(Path("results/noise.jsonl.zst").read_bytes()).splitlines())
    ]
    assert [np.shape(entry["realised"]) for entry in recorded] == [(10, 10)] * 6
    assert any("simulated" in note for note in results.leaderboard.notes)
    held_out = quick(methods="ce", dataset="digits:holdout=2", noise="open-set:0.5", out="b").table
    assert held_out.noise_rate[0] == pytest.approx(0.5, abs=0.01)


def test_your_own_web_pool_is_matched_by_class_name_and_its_noise_is_unknown():
    image_folder("pool")
    table = quick(methods="coteaching,trusted-only", noise="web:clean=5:images=pool").table
    assert table.privileges.tolist() == ["", "estimated-noise-rate", "trusted-subset"]
    assert (set(table.status), table.noise_rate.isna().all()) == ({"ok"}, True)
    with pytest.raises(nlbench.UsageError, match="must not be the dataset itself"):
        quick(noise="web:images=digits")
    Path("pool/2").rename("pool/two")
    with pytest.raises(nlbench.UsageError, match="class 'two' that the dataset lacks"):
        quick(noise="web:images=pool")
