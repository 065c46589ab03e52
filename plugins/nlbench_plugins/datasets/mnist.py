from typing import Any

from nlbench_plugins.datasets._torchvision import TorchvisionDataset, describe_idx_files


class Mnist(TorchvisionDataset):
    """70,000 handwritten digits of 28 x 28 pixels (LeCun et al., 1998)."""

    name = "mnist"
    backbone = "lenet"
    recipe = {"lr": 0.01, "epochs": 30}
    source = "MNIST"
    required_files = describe_idx_files(source)

    def get_class_names(self, split: Any) -> tuple[str, ...]:
        return tuple("0123456789")
