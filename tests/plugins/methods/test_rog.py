import numpy as np
import pytest
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import nlbench
from nlbench_plugins.methods.rog import fit_mixture_weights, fit_scale_and_offsets
from tests.helpers import method


def draw_gaussian_samples(sizes, spread, rate, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(3), sizes)
    labels = (truth + (rng.random(len(truth)) < rate) * rng.integers(1, 3, len(truth))) % 3
    return spread * np.eye(5)[truth] + rng.normal(size=(len(truth), 5)), labels


def fit_rog(spec, train, validation=None, classes=3):
    rog = method(spec)
    samples = [nlbench.Samples(*each) for each in (train, validation or train)]
    rog.fit(nlbench.NoisyData(*samples, classes, nlbench.stream(0)))
    return rog


@pytest.mark.parametrize(
    "spec", ["rog:fraction=1:priors=observed", "rog:estimator=sample:priors=observed"]
)
def test_with_all_samples_it_is_linear_discriminant_analysis(spec):
    features, labels = draw_gaussian_samples([50, 120, 300], spread=2, rate=0.1)
    expected = (
        LinearDiscriminantAnalysis(solver="lsqr").fit(features, labels).predict_proba(features)
    )
    assert fit_rog(spec, ({"f": features}, labels)).predict({"f": features}) == pytest.approx(
        expected, abs=1e-5
    )


def test_by_hand_in_one_dimension():
    # MCD keeps 0, 1, 2 and 4, 5, 6: means 1 and 5, variance 2/3.
    features = np.array([0, 1, 2, 9, 4, 5, 6, -7.0])[:, None]
    rog = fit_rog(
        "rog:fraction=0.75:steps=5:priors=observed",
        ({"f": features}, np.repeat([0, 1], 4)),
        classes=2,
    )
    odds = np.exp((5 - 1) * 3.5 * 1.5 - (25 - 1) * 1.5 / 2)
    assert rog.predict({"f": np.array([[3.5]])})[0] == pytest.approx(
        [1 / (1 + odds), odds / (1 + odds)], 1e-4
    )


def test_mcd_finds_the_means_that_noise_hides_from_the_sample_estimator():
    features, labels = draw_gaussian_samples([1000] * 3, spread=8, rate=0.2)
    sample, mcd = (
        np.linalg.norm(
            fit_rog(spec, ({"f": features}, labels)).gaussians["f"].means - 8 * np.eye(3, 5), axis=1
        )
        for spec in ("rog:estimator=sample", "rog")
    )
    assert sample.mean() == pytest.approx(2, abs=0.2)
    assert mcd.mean() < 0.2


def test_the_ensemble_mixes_probabilities_and_wrong_labels_do_not_favour_a_high_entropy_tap():
    def draw_taps(seed):
        separated, labels = draw_gaussian_samples([400] * 3, spread=8, rate=0.25, seed=seed)
        return {
            "overlapping": draw_gaussian_samples([400] * 3, 0.5, 0, seed + 9)[0],
            "separated": separated,
        }, labels

    assert fit_rog("rog", draw_taps(0), draw_taps(1)).mixture[1] > 0.9
    single_tap_predictions = [
        fit_rog("rog:estimator=sample", ({k: v}, draw_taps(0)[1])).predict(draw_taps(1)[0])
        for k, v in draw_taps(0)[0].items()
    ]
    assert fit_rog("rog:estimator=sample:weights=equal", draw_taps(0)).predict(
        draw_taps(1)[0]
    ) == pytest.approx(np.mean(single_tap_predictions, 0))
    assert fit_rog("rog:estimator=sample:ensemble=false", draw_taps(0)).predict(
        draw_taps(1)[0]
    ) == pytest.approx(single_tap_predictions[1])


def test_the_mixture_weights_are_the_most_likely():
    assert fit_mixture_weights(np.array([[1, 0], [1, 0], [1, 0], [0, 1.0]])) == pytest.approx(
        [0.75, 0.25]
    )


@pytest.mark.parametrize("priors", ["fitted", "observed", "equal"])
def test_an_empty_class_has_probability_zero_despite_a_singular_covariance(priors):
    features, labels = draw_gaussian_samples([20] * 3, spread=4, rate=0)
    taps = {"f": np.hstack([features, features, np.zeros((60, 1))])}
    probabilities = fit_rog(f"rog:priors={priors}", (taps, labels), classes=4).predict(taps)
    assert not probabilities[:, 3].any()
    assert (probabilities.argmax(1) == labels).mean() > 0.9


def test_the_scale_and_offsets_that_generated_noisy_labels_are_recovered():
    rng = np.random.default_rng(0)
    logits, offsets = rng.normal(0, 10, (20_000, 3)), np.array([1.5, 0, -1.5])
    labels = nlbench.draw(0.6 * softmax(0.3 * logits + offsets, axis=1) + 0.4 / 3, rng)
    scale, fitted = fit_scale_and_offsets(logits, labels)
    assert (scale, *fitted) == pytest.approx((0.3, *offsets), abs=0.15, rel=0.1)
    assert scale == pytest.approx(0.3, rel=0.1)


def test_fitted_priors_do_not_overrate_classes_that_noise_made_frequent():
    sizes = [4000, 500, 500]
    train, validation, (features, _) = (
        draw_gaussian_samples(sizes, 2, rate, seed) for seed, rate in enumerate((0.4, 0.4, 0))
    )
    splits = [({"f": inputs}, labels) for inputs, labels in (train, validation)]
    observed, fitted = (
        fit_rog(spec, *splits).predict({"f": features}).mean(0)
        for spec in ("rog:priors=observed", "rog")
    )
    assert fitted == pytest.approx([0.8, 0.1, 0.1], abs=0.04)
    assert observed[0] < 0.72
