import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

import nlbench
from nlbench_plugins.methods._neighbours import K_CANDIDATES
from tests.plugins.methods.feature_helpers import create_blobs, fit_method


def test_probabilities_match_scikit_learn():
    train, queries = create_blobs()[0], create_blobs(seed=1)[0].inputs
    expected = KNeighborsClassifier(7).fit(train.inputs, train.labels).predict_proba(queries)
    actual = fit_method("knn:k=7:scaling=centred", train).predict(queries)
    np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_k_has_the_best_leave_one_out_accuracy():
    train, _ = create_blobs(300, noise_rate=0.4)
    accuracies = {
        k: KNeighborsClassifier(k).fit(train.inputs, train.labels).score(None, train.labels)
        for k in K_CANDIDATES
    }
    k = fit_method("knn:scaling=centred", train).notes()["k"]
    assert accuracies[k] == max(accuracies.values())


def test_suspicion_excludes_the_sample_and_its_group():
    train = nlbench.Samples(np.float32([[0], [1], [3], [7]]), np.array([1, 1, 0, 0]))
    spec = "knn:k=2:scaling=centred"
    assert fit_method(spec, train).suspicion() == pytest.approx([0.5, 0.5, 1, 0.5])
    grouped = fit_method(spec, train, groups=np.array([5, 5, 6, 7]))
    assert grouped.suspicion() == pytest.approx([1, 1, 1, 0.5])
