import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

import nlbench
from tests.plugins.methods.feature_helpers import create_blobs, fit_method


def test_matches_scikit_learn_at_the_stopping_iteration():
    train, validation = create_blobs(noise_rate=0.3)[0], create_blobs(noise_rate=0.3, seed=1)[0]
    spec = "boosted-trees:lr=0.3:leaves=4:leaf_size=5:l2=2:feature_fraction=1:bins=16"
    plugin = fit_method(spec, train, validation=validation)
    iteration_count = plugin.notes()["iterations"]
    assert iteration_count < 30
    expected = HistGradientBoostingClassifier(
        learning_rate=0.3,
        max_leaf_nodes=4,
        min_samples_leaf=5,
        l2_regularization=2,
        max_bins=16,
        max_iter=iteration_count,
    ).fit(train.inputs, train.labels)
    np.testing.assert_allclose(
        plugin.predict(validation.inputs), expected.predict_proba(validation.inputs)
    )


def test_stops_on_a_fold_without_a_validation_split():
    assert fit_method("boosted-trees", create_blobs(noise_rate=0.4)[0]).notes()["iterations"] < 40


def test_stops_on_a_fold_if_no_validation_label_occurs_in_training():
    train, _ = create_blobs(noise_rate=0.4)
    validation = nlbench.Samples(train.inputs[:5], np.full(5, 3))
    assert fit_method("boosted-trees", train, 4, validation).notes()["iterations"] < 40
