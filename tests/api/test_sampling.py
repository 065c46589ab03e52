import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import nlbench
from nlbench.api.estimation import estimate_noise
from nlbench.api.sampling import draw_group_mask

sizes = st.lists(st.integers(1, 60), min_size=2, max_size=8)


@given(sizes, st.floats(0, 1))
def test_stratified_takes_every_class_in_proportion(sizes, share):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    count = max(len(sizes), int(share * len(labels)))
    rows = nlbench.stratified(labels, count, nlbench.stream(0))
    taken = np.bincount(labels[rows], minlength=len(sizes))
    assert len(set(rows)) == count
    assert taken.min() >= 1
    assert np.abs(taken - np.array(sizes) * count / len(labels)).max() <= len(sizes)


def test_stratified_is_exact_where_it_can_be():
    labels = np.repeat([0, 1, 2], [100, 200, 700])
    assert np.bincount(labels[nlbench.stratified(labels, 50, nlbench.stream(1))]).tolist() == [
        5,
        10,
        35,
    ]


@given(st.lists(st.integers(0, 15), min_size=20, max_size=80))
def test_no_split_parts_a_group(groups):
    groups = np.array(groups)
    for sides in (
        nlbench.folds(groups % 3, 5, nlbench.stream(0), groups),
        draw_group_mask(groups, 6, nlbench.stream(0)),
    ):
        assert all(len(set(sides[groups == group])) == 1 for group in set(groups))


def test_folds_are_stratified():
    labels = np.repeat([0, 1], [10, 40])
    folds = nlbench.folds(labels, 5, nlbench.stream(0))
    assert all(np.bincount(labels[folds == fold]).tolist() == [2, 8] for fold in range(5))


def test_draw_follows_each_row_and_never_picks_an_impossible_class():
    drawn = nlbench.draw(np.tile([0, 0.25, 0, 0.75, 0], (20_000, 1)), nlbench.stream(0))
    assert set(drawn) == {1, 3}
    assert abs((drawn == 1).mean() - 0.25) < 0.01


def test_perfect_probabilities_give_the_exact_noise():
    truth, labels = np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 0, 1, 1, 1])
    rate, transition = estimate_noise(np.eye(3)[truth], labels)
    assert np.isclose(rate, 1 / 6)
    assert np.allclose(transition, [[0.75, 0.25, 0], [0, 1, 0], [0, 0, 1]])
