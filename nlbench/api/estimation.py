"""Estimates of label noise from a classifier's probabilities."""

import numpy as np


def compute_confusion_matrix(truth: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """T[i, j], the fraction of class i labelled j. Truth -1 is ignored; an empty class gives eᵢ."""
    known = truth >= 0
    pairs = truth[known] * classes + labels[known]
    counts = np.bincount(pairs, minlength=classes**2).reshape(classes, classes)
    counts += np.diag(counts.sum(1) == 0)
    return counts / counts.sum(1, keepdims=True)


def compute_confident_guesses(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each sample's class where the classifier is confident, else -1 (Northcutt et al., 2021).

    A class's threshold is its mean probability over the samples that carry its label.
    """
    classes = probabilities.shape[1]
    given = probabilities[np.arange(len(labels)), labels]
    counts = np.bincount(labels, minlength=classes)
    means = np.bincount(labels, given, minlength=classes) / np.maximum(counts, 1)
    confident = (probabilities >= means - 1e-6) & (counts > 0)
    guesses = np.where(confident.sum(1) == 1, confident.argmax(1), probabilities.argmax(1))
    return np.where(confident.any(1), guesses, -1)


def compute_confident_joint(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """J[i, j], about how many samples labelled i are of class j: the guesses, scaled to all."""
    classes = probabilities.shape[1]
    guesses = compute_confident_guesses(probabilities, labels)
    guessed = compute_confusion_matrix(labels[guesses >= 0], guesses[guesses >= 0], classes)
    return guessed * np.bincount(labels, minlength=classes)[:, None]


def estimate_noise(probabilities: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """The noise rate and the transition matrix."""
    joint = compute_confident_joint(probabilities, labels).T / len(labels)
    rate = float(joint.sum() - joint.trace())
    joint += np.diag(joint.sum(1) == 0)
    return rate, joint / joint.sum(1, keepdims=True)
