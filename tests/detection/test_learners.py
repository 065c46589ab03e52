import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from nlbench.detection.features import Features
from nlbench.detection.learners import Learner, create_learners


@pytest.mark.parametrize(("max_row_count", "fit_count"), [(500, 2), (501, 5)])
def test_no_row_is_predicted_by_a_model_that_saw_its_group(max_row_count, fit_count):
    """Each group is four copies of one row with a random label, so a leak would score 100%."""
    rng = np.random.default_rng(0)
    groups = np.arange(1000) // 4
    inputs, labels = rng.normal(size=(250, 3))[groups], rng.integers(0, 2, 250)[groups]
    learner = Learner(KNeighborsClassifier(1), inputs, max_row_count)
    folds, probabilities = learner.list_folds(2 * (groups % 5)), np.zeros((1000, 2))
    for fold in folds:
        learner.predict_fold(labels, *fold, probabilities)
    assert len(folds) == fit_count
    assert (probabilities.sum(1) == 1).all()
    assert (probabilities.argmax(1) == labels).mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("row_count", "class_count", "use_boosting", "has_neighbours"),
    [
        (100_000, 2, True, False),
        (99_000, 2, True, True),
        (100_000, 2, False, True),
        (100_000, 30, True, True),  # Boosting would see 41,666 rows.
    ],
)
def test_neighbours_are_left_out_only_if_boosting_learns_from_far_more_rows(
    row_count, class_count, use_boosting, has_neighbours
):
    features = Features.from_vectors(np.random.default_rng(0).normal(size=(row_count, 4)))
    learners = create_learners(features, class_count, row_count // 2, use_boosting)
    assert ("neighbours" in learners) == has_neighbours
