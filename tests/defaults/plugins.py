"""The synthetic data and the evaluation of the validation suite."""

import numpy as np
from sklearn.metrics import balanced_accuracy_score

import nlbench

TEST_SAMPLE_COUNT = 4000


class Gaussians(nlbench.Dataset):
    """A unit Gaussian for each class, with means that are about `distance` apart."""

    name, backbone = "gaussians", "mlp"
    classes: int = 2
    count: int = 3000
    width: int = 20
    distance: float = 3
    rarity: float = 1
    """The last class's frequency, relative to that of each other class."""

    def load(self, data_directory):
        rng = np.random.default_rng(0)
        directions = rng.normal(size=(self.classes, self.width))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        means = directions * self.distance / np.sqrt(2)
        weights = np.append(np.ones(self.classes - 1), self.rarity)

        def draw_samples(count):
            labels = rng.choice(self.classes, count, p=weights / weights.sum())
            inputs = means[labels] + rng.normal(size=(count, self.width))
            return nlbench.Samples(inputs.astype(np.float32), labels)

        train, test = draw_samples(self.count), draw_samples(TEST_SAMPLE_COUNT)
        return nlbench.Data(train, [str(label) for label in range(self.classes)], test=test)


class NoisyValidation(nlbench.Evaluation):
    """Accuracy and balanced accuracy on the noisy validation labels. It reads no true label."""

    name, version = "noisy-validation", 1

    def score(self, fitted, truth, context):
        labels, predicted = truth.validation_labels, fitted.last.validation.argmax(1)
        return {
            "accuracy": (predicted == labels).mean(),
            "balanced_accuracy": balanced_accuracy_score(labels, predicted),
        }
