from pathlib import Path
from typing import Any

import numpy as np
lazy from torchvision.datasets import SVHN

import nlbench
from nlbench_plugins.datasets._torchvision import TorchvisionDataset


class Svhn(TorchvisionDataset):
    """99,289 photos of house-number digits, 32 x 32 pixels (Netzer et al., 2011)."""

    name = "svhn"
    backbone = "small-cnn"
    recipe = {"lr": 0.05, "weight_decay": 5e-4, "epochs": 20}
    required_files = "train_32x32.mat and test_32x32.mat in {directory}"

    def open_split(self, data_directory: Path, train: bool, download: bool = False) -> Any:
        return SVHN(str(data_directory), "train" if train else "test", download=download)

    def extract_samples(self, split: Any) -> nlbench.Samples[np.ndarray]:
        return nlbench.Samples(np.ascontiguousarray(split.data.transpose(0, 2, 3, 1)), split.labels)

    def get_class_names(self, split: Any) -> tuple[str, ...]:
        return tuple("0123456789")
