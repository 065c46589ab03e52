from nlbench_plugins.datasets.cifar10 import Cifar10


class Cifar100(Cifar10):
    """60,000 photos of 32 x 32 pixels in 100 classes (Krizhevsky, 2009)."""

    name = "cifar100"
    aliases = ("cifar-100",)
    source = "CIFAR100"
    required_files = "cifar-100-python.tar.gz, or its directory cifar-100-python, in {directory}"
