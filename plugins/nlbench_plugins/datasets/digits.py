from pathlib import Path

import numpy as np
lazy from sklearn.datasets import load_digits

import nlbench

TEST_SAMPLE_COUNT = 500


class Digits(nlbench.Dataset):
    """1,797 digits of 8 x 8 pixels that ship with scikit-learn (Alpaydin and Kaynak, 1998)."""

    name = "digits"
    backbone = "small-cnn"
    recipe = {"lr": 0.05, "batch": 64, "epochs": 40}

    def load(self, data_directory: Path) -> nlbench.Data:
        digits = load_digits()
        images = np.round(digits.images[..., None] * 255 / 16).astype(np.uint8)
        samples = nlbench.Samples(images, digits.target)
        test = nlbench.stratified(samples.labels, TEST_SAMPLE_COUNT, nlbench.stream("test"))
        train = np.setdiff1d(np.arange(len(samples)), test)
        return nlbench.Data(samples.take(train), tuple("0123456789"), test=samples.take(test))
