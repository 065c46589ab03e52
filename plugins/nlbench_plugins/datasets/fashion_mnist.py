from nlbench_plugins.datasets._torchvision import TorchvisionDataset, describe_idx_files


class FashionMnist(TorchvisionDataset):
    """70,000 greyscale images of clothing, 28 x 28 pixels (Xiao et al., 2017)."""

    name = "fashion-mnist"
    aliases = ("fashionmnist", "fmnist")
    backbone = "lenet"
    recipe = {"lr": 0.03, "epochs": 40}
    source = "FashionMNIST"
    required_files = describe_idx_files(source)
