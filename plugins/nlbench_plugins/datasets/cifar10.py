from nlbench_plugins.datasets._torchvision import TorchvisionDataset


class Cifar10(TorchvisionDataset):
    """60,000 photos of 32 x 32 pixels in 10 classes (Krizhevsky, 2009)."""

    name = "cifar10"
    aliases = ("cifar-10",)
    backbone = "small-cnn"
    recipe = {"lr": 0.05, "weight_decay": 5e-4, "epochs": 40, "augment": "crop-flip"}
    source = "CIFAR10"
    required_files = "cifar-10-python.tar.gz, or its directory cifar-10-batches-py, in {directory}"
