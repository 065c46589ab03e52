"""Datasets that torchvision downloads and reads."""

import contextlib
import sys
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
lazy from torchvision import datasets

import nlbench


class TorchvisionDataset(nlbench.Dataset):
    source: ClassVar[str]
    """The class in `torchvision.datasets`."""
    required_files: ClassVar[str]
    """The files and their location, for a manual download; {directory} is the data directory."""

    def open_split(self, data_directory: Path, train: bool, download: bool = False) -> Any:
        return getattr(datasets, self.source)(str(data_directory), train=train, download=download)

    def extract_samples(self, split: Any) -> nlbench.Samples[np.ndarray]:
        images = np.asarray(split.data)
        images = images.reshape(*images.shape[:3], -1)
        return nlbench.Samples(np.ascontiguousarray(images), np.asarray(split.targets))

    def get_class_names(self, split: Any) -> tuple[str, ...]:
        return tuple(split.classes)

    def load(self, data_directory: Path) -> nlbench.Data:
        try:
            train = self.open_split(data_directory, train=True)
            test = self.open_split(data_directory, train=False)
        except RuntimeError, OSError, AssertionError, ValueError:
            required_files = self.required_files.format(directory=data_directory)
            raise nlbench.MissingData(
                f"{self.name} is missing or damaged: put {required_files}"
            ) from None
        return nlbench.Data(
            self.extract_samples(train),
            self.get_class_names(train),
            test=self.extract_samples(test),
        )

    def download(self, data_directory: Path) -> None:
        with contextlib.redirect_stdout(sys.stderr):
            for train in (True, False):
                self.open_split(data_directory, train, download=True)


def describe_idx_files(subdirectory: str) -> str:
    return (
        "train-images-idx3-ubyte, train-labels-idx1-ubyte, t10k-images-idx3-ubyte and "
        f"t10k-labels-idx1-ubyte, plain or as .gz, in {{directory}}/{subdirectory}/raw"
    )
