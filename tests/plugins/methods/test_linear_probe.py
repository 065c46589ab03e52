import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from nlbench_plugins.methods.linear_probe import fit_regression_path
from tests.plugins.methods.feature_helpers import create_blobs, fit_method


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("c", [0.01, 10])
def test_each_iteration_limit_matches_scikit_learn(c):
    train, _ = create_blobs()
    for limit, model in fit_regression_path(train, 3, c, [2, 5, 100]).items():
        expected = LogisticRegression(alpha=1 / c, max_iter=limit).fit(train.inputs, train.labels)
        np.testing.assert_allclose(
            model.compute_probabilities(train.inputs),
            expected.predict_proba(train.inputs),
            atol=2e-3,
        )


def test_selects_a_penalty_that_does_not_memorise():
    train, truth = create_blobs(90, width=100, noise_rate=0.25)
    plugin = fit_method("linear-probe:iterations=20", train)
    assert plugin.notes()["c"] < 1
    assert (plugin.predict(train.inputs).argmax(1) == truth).mean() > 0.85


def test_suspicion_is_out_of_fold():
    train, truth = create_blobs(90, width=100, noise_rate=0.1)
    plugin = fit_method("linear-probe:c=100:iterations=20", train)
    assert (plugin.predict(train.inputs).argmax(1) == train.labels).all()
    assert plugin.suspicion()[train.labels != truth].mean() > 0.8
