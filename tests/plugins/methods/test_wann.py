import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import nlbench
from nlbench_plugins.methods._discriminant import Discriminant
from tests.helpers import method
from tests.plugins.methods.feature_helpers import create_blobs, fit_method


def test_sizes_and_votes_match_a_loop_over_samples():
    train, queries = create_blobs(noise_rate=0.5)[0], create_blobs(20, seed=1)[0].inputs
    plugin = fit_method("wann:k_min=3:k_max=9:scaling=centred:projection=none", train)
    sizes = []
    for label, order in zip(train.labels, cdist(train.inputs, train.inputs).argsort(), strict=True):
        winners = {k: np.bincount(train.labels[order[1 : k + 1]]).argmax() for k in (3, 5, 7)}
        sizes.append(min((k for k in winners if winners[k] == label), default=9))
    assert set(sizes) == {3, 5, 7, 9}
    assert plugin.neighbourhood_sizes.tolist() == sizes
    expected = np.zeros((20, 3))
    for row, order in enumerate(cdist(queries, train.inputs).argsort()):
        for index in order[: sizes[order[0]]]:
            expected[row, train.labels[index]] += 1 / sizes[index]
    expected /= expected.sum(1, keepdims=True)
    np.testing.assert_allclose(plugin.predict(queries), expected, atol=1e-9)


def test_projection_matches_scikit_learn_up_to_rotation_and_scale():
    train, _ = create_blobs(noise_rate=0.1)
    projection = Discriminant(train.inputs, 1e-9).compute_projection(np.eye(4)[train.labels])
    expected = LinearDiscriminantAnalysis().fit_transform(train.inputs, train.labels)
    ratios = pdist(train.inputs @ projection) / pdist(expected)
    np.testing.assert_allclose(ratios, ratios.mean(), rtol=1e-3)


def test_k_max_must_exceed_k_min():
    with pytest.raises(nlbench.UsageError, match="k_max=5 must exceed k_min=7"):
        method("wann:k_min=7:k_max=5").check(nlbench.Setting((4,), 3, None))
