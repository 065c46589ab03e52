"""The noise model and its summaries, on probabilities whose true classes are known."""

import numpy as np
import pytest
from scipy.special import softmax
from statsmodels.stats.proportion import proportion_confint

import nlbench
from nlbench.detection.features import find_term_columns
from nlbench.detection.noise_model import NoiseModel, compute_posterior
from nlbench.detection.scoring import predict_with_learners, score_with_learners
from nlbench.detection.summary import compute_rate_interval

PAIR = 0.75 * np.eye(3) + 0.25 * np.roll(np.eye(3), 1, axis=1)
UNIFORM = 0.7 * np.eye(3) + 0.1


def draw_overlapping_classes(transition):
    """Return P(label | x) and labels, for classes with a Bayes error of about 13%."""
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 5000)
    probabilities = softmax(2 * (rng.normal(size=(5000, 3)) + 2 * np.eye(3)[truth]), axis=1)
    return probabilities @ transition, nlbench.draw(transition[truth], rng)


@pytest.mark.parametrize("transition", [PAIR, UNIFORM, np.eye(3)], ids=["pair", "uniform", "none"])
def test_overlap_between_classes_is_not_counted_as_noise(transition):
    probabilities, labels = draw_overlapping_classes(transition)
    model = NoiseModel.fit([probabilities], labels)
    assert model.transition == pytest.approx(transition, abs=0.03)


def test_an_uninformative_learner_gets_no_weight():
    probabilities, labels = draw_overlapping_classes(UNIFORM)
    weights = NoiseModel.fit([probabilities, probabilities[::-1]], labels).weights.reshape(2, -1)
    assert weights[1].sum() < 0.05 * weights[0].sum()


def test_a_learner_below_chance_does_not_rename_the_classes():
    labels = np.arange(100) % 2
    model = NoiseModel.fit([0.1 + 0.8 * np.eye(2)[1 - labels]], labels)
    assert (model.transition.diagonal() >= 0.5).all()


def test_the_posterior_follows_bayes_rule():
    transition = np.array([[0.9, 0.1], [0.3, 0.7]])
    posterior = compute_posterior(np.array([[0.8, 0.2]]), transition, np.array([1]))
    assert posterior[0] == pytest.approx([0.08 / 0.22, 0.14 / 0.22])


@pytest.mark.parametrize("wrong_count", [0, 30, 200])
@pytest.mark.parametrize("copy_count", [1, 3])
def test_the_interval_counts_copies_as_one_sample(wrong_count, copy_count):
    groups = np.repeat(np.arange(200), copy_count)
    expected = proportion_confint(wrong_count, 200, method="beta")
    assert compute_rate_interval(groups < wrong_count, groups) == pytest.approx(expected)


def test_term_columns_are_neither_numbers_nor_indicators():
    rng = np.random.default_rng(0)
    terms = rng.random((200, 150)) * (rng.random((200, 150)) < 0.05)
    others = np.c_[rng.normal(size=200), rng.random(200) < 0.1]
    assert find_term_columns(np.c_[others, terms]).tolist() == [False] * 2 + [True] * 150
    assert not find_term_columns(rng.random((200, 150))).any()


@pytest.mark.parametrize("labels", [[0, 1, 0, 1, 2], [0] * 9 + [1]])
def test_constant_features_and_classes_of_one_sample_give_finite_scores(labels):
    labels = np.array(labels)
    vectors, folds = np.zeros((len(labels), 1), np.float32), np.arange(len(labels)) % 2
    predictions = predict_with_learners(vectors, labels, labels.max() + 1, folds, 1)
    scores = score_with_learners(predictions, labels).scores
    assert ((scores >= 0) & (scores <= 1)).all()
