import numpy as np
from scipy.stats import multivariate_normal

import nlbench
from nlbench_plugins.methods.noisy_lda import ROUND_CANDIDATES, fit_discriminants
from tests.plugins.methods.feature_helpers import create_blobs, fit_method


def compute_gaussian_posterior(inputs, memberships, ridge):
    means = memberships.T @ inputs / memberships.sum(0)[:, None]
    residuals = inputs[:, None] - means
    covariance = np.einsum("nc,nci,ncj->ij", memberships, residuals, residuals) / len(inputs)
    covariance += ridge * inputs.var(0).mean() * np.eye(inputs.shape[1])
    densities = np.stack([multivariate_normal(mean, covariance).pdf(inputs) for mean in means], 1)
    joint = densities * memberships.mean(0)
    return joint / joint.sum(1, keepdims=True)


def test_first_round_matches_explicit_gaussians():
    train, _ = create_blobs(100, noise_rate=0.3)
    models = fit_discriminants(train, [(0.1, 0), (0.1, 1)], 3)
    inputs, one_hot = train.inputs.astype(float), np.eye(3)[train.labels]
    initial = compute_gaussian_posterior(inputs, one_hot, 0.1)
    transition = initial.T @ one_hot / initial.sum(0)[:, None]
    joint = initial * transition[:, train.labels].T
    updated = compute_gaussian_posterior(inputs, joint / joint.sum(1, keepdims=True), 0.1)
    for model, expected in zip(models.values(), (initial, updated), strict=True):
        np.testing.assert_allclose(model.compute_probabilities(train.inputs), expected, atol=1e-4)


def test_recovers_pair_noise():
    samples, truth = create_blobs(600)
    labels = (truth + (np.random.default_rng(1).random(600) < 0.35)) % 3
    plugin = fit_method("noisy-lda:ridge=0.01:rounds=20", nlbench.Samples(samples.inputs, labels))
    expected = nlbench.compute_confusion_matrix(truth, labels, 3)
    np.testing.assert_allclose(plugin.notes()["transition"], expected, atol=0.01)


def test_stops_at_the_round_with_the_best_noisy_validation_accuracy():
    train, validation = (
        create_blobs(count, width=30, noise_rate=0.4, seed=count)[0] for count in (90, 5000)
    )
    models = fit_discriminants(train, [(0.1, count) for count in ROUND_CANDIDATES], 3)
    accuracies = [
        (model.compute_probabilities(validation.inputs).argmax(1) == validation.labels).mean()
        for model in models.values()
    ]
    plugin = fit_method("noisy-lda:ridge=0.1:scaling=raw", train, validation=validation)
    assert plugin.notes()["rounds"] == ROUND_CANDIDATES[np.argmax(accuracies)] > 0
