"""The baseline: the core methods as the field's repositories run them.

One training for each method and seed, with a DataLoader, torchvision's transforms and all cores.
The networks, batch size, epochs and validation passes are nlbench's.

Usage: python -m tests.benchmarks.plain_pytorch \\
    METHODS DATASET BACKBONE TRAIN TEST EPOCHS LR WORKERS SEEDS DEVICE
"""

import json
import os
import sys

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, nll_loss, one_hot
from torch.utils.data import DataLoader, Subset
from torchvision import datasets, models, transforms

from tests.benchmarks.third_party import BODIES

RATE, BATCH, CLASSES = 0.4, 128, 10


def network(name):
    """The body, whose output is the features, and the head."""
    if name in BODIES:
        create_body, width = BODIES[name]
        return nn.Sequential(create_body(), nn.Linear(width, CLASSES))
    if name == "mlp":
        return nn.Sequential(
            nn.Sequential(nn.Flatten(), nn.Linear(784, 256), nn.ReLU()), nn.Linear(256, 10)
        )
    if name == "lenet":
        convolutions = [
            nn.Conv2d(1, 20, 5),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(20, 50, 5),
            nn.ReLU(),
            nn.MaxPool2d(2),
        ]
        return nn.Sequential(
            nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(800, 500), nn.ReLU()),
            nn.Linear(500, 10),
        )
    body = models.resnet18()
    body.conv1, body.maxpool, body.fc = (
        nn.Conv2d(3, 64, 3, 1, 1, bias=False),
        nn.Identity(),
        nn.Identity(),
    )
    return nn.Sequential(body, nn.Linear(512, 10))


class IndexedSubset(Subset):
    """Each sample comes with its index, for ELR's targets."""

    def __getitems__(self, indices):
        return [(*self[index], index) for index in indices]


def loaders(dataset, size, test_size, workers, seed, device):
    folder, rng = os.environ["NLBENCH_DATA"], np.random.default_rng(seed)
    source, mean, deviation, augment = datasets.FashionMNIST, 0.286, 0.353, []
    if dataset == "cifar10":
        source, mean, deviation = datasets.CIFAR10, (0.491, 0.482, 0.447), (0.247, 0.243, 0.262)
        augment = [transforms.RandomCrop(32, padding=4), transforms.RandomHorizontalFlip()]
    plain = [transforms.ToTensor(), transforms.Normalize(mean, deviation)]
    augmented = source(folder, transform=transforms.Compose(augment + plain))
    unaugmented = source(folder, transform=transforms.Compose(plain))
    count = len(augmented)
    shifts = (rng.random(count) < RATE) * rng.integers(1, CLASSES, count)
    augmented.targets = unaugmented.targets = (
        (np.asarray(augmented.targets) + shifts) % CLASSES
    ).tolist()
    validation, train = np.split(rng.permutation(count)[:size], [min(size // 10, 5000)])
    test = source(folder, train=False, transform=transforms.Compose(plain))
    sets = {
        "train": IndexedSubset(augmented, train),
        "features": Subset(unaugmented, train),
        "validation": Subset(unaugmented, validation),
        "test": Subset(test, range(min(len(test), test_size))),
    }
    options = {
        "num_workers": workers,
        "persistent_workers": workers > 0,
        # With Python's default start method, each worker takes seconds to import PyTorch.
        "multiprocessing_context": "fork" if workers else None,
        "pin_memory": device == "cuda",
    }
    return {
        name: DataLoader(each, BATCH, name == "train", **options) for name, each in sets.items()
    }


@torch.no_grad()
def outputs(module, loader, device):
    module.eval()
    pairs = [(module(x.to(device)), y.to(device)) for x, y in loader]
    return map(torch.cat, zip(*pairs, strict=True))


def accuracy(model, loader, device):
    logits, labels = outputs(model, loader, device)
    return (logits.argmax(1) == labels).float().mean().item()


def rog(body, data, device):
    def fit(keep):
        means = torch.stack([features[keep & (labels == c)].mean(0) for c in range(CLASSES)])
        covariance = (features[keep] - means[labels[keep]]).T.cov()
        return means, torch.linalg.pinv(covariance, hermitian=True)

    features, labels = outputs(body, data["features"], device)
    features = features.double()
    means, precision = fit(torch.rand(len(labels), device=device) < 0.7)
    distances = ((features - means[labels]) @ precision * (features - means[labels])).sum(1)
    limits = torch.stack([distances[labels == c].quantile(0.7) for c in range(CLASSES)])
    means, precision = fit(distances <= limits[labels])
    features, labels = outputs(body, data["test"], device)
    scores = features.double() @ precision @ means.T - (means @ precision * means).sum(1) / 2
    return (scores.argmax(1) == labels).float().mean().item()


def train(method, backbone, data, epochs, lr, device):
    nets = nn.ModuleList(network(backbone) for _ in range(1 + (method == "coteaching"))).to(device)
    decay = 5e-5 if backbone in ("mlp", "lenet") else 5e-4
    optimiser = torch.optim.SGD(nets.parameters(), lr, momentum=0.9, weight_decay=decay)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * len(data["train"]))
    body, head = nets[0]
    centres = q = None
    targets = torch.zeros(len(data["train"].dataset), CLASSES, device=device)
    for epoch in range(epochs):
        if method in ("decode", "nld") and epoch == max(1, epochs // 10):
            features, labels = outputs(body, data["features"], device)
            members = one_hot(labels, CLASSES).float()
            centres = members.T @ features / members.sum(0)[:, None]
            q = one_hot(head(features).argmax(1), CLASSES).float().T @ members + 1e-3
            q = (q / q.sum(1, keepdim=True)).requires_grad_()
        nets.train()
        for x, y, indices in data["train"]:
            x, y = x.to(device, non_blocking=True), y.to(device, non_blocking=True)
            logits = head(features := body(x))
            losses = cross_entropy(logits, y, reduction="none")
            if method == "boots":
                losses = 0.8 * losses + 0.2 * cross_entropy(logits, logits.argmax(1))
            elif method == "elr":
                p = logits.softmax(1).clamp(1e-4, 1 - 1e-4)
                targets[indices] = 0.7 * targets[indices] + 0.3 * p.detach()
                losses = losses + 3 * (1 - (targets[indices] * p).sum(1)).log()
            elif method == "coteaching":
                other = cross_entropy(nets[1](x), y, reduction="none")
                kept = max(1, int(len(y) * (1 - RATE * min(epoch / max(0.05 * epochs, 1), 1))))
                losses = losses[other.argsort()[:kept]] + other[losses.argsort()[:kept]]
            elif method == "nld" and q is not None:
                losses = nll_loss((logits.softmax(1) @ q + 1e-12).log(), y)
            elif method == "decode" and q is not None:
                distances, members = torch.cdist(features.detach(), centres), one_hot(y, CLASSES).T
                weights = torch.exp(-3 * (distances < distances.gather(1, y[:, None])).sum(1))
                pull = (members * weights) @ (centres[y] - features.detach())
                centres -= 0.5 * pull / (1 + members.sum(1, keepdim=True))
                losses = weights * losses
            optimiser.zero_grad()
            losses.mean().backward()
            optimiser.step()
            schedule.step()
            if method == "nld" and q is not None:
                q = (q - 3e-4 * (q.grad + 0.1 * q)).detach().clamp_min(0)
                q = (q / q.sum(1, keepdim=True)).requires_grad_()
        accuracy(nets[0], data["validation"], device)
    return rog(body, data, device) if method == "rog" else accuracy(nets[0], data["test"], device)


def main(methods, dataset, backbone, size, test_size, epochs, lr, workers, seeds, device):
    torch.backends.cudnn.benchmark = True
    accuracies = {}
    for seed in range(int(seeds)):
        data = loaders(dataset, int(size), int(test_size), int(workers), seed, device)
        for method in methods.split(","):
            torch.manual_seed(seed)
            found = train(method, backbone, data, int(epochs), float(lr), device)
            accuracies[method] = accuracies.get(method, 0) + found / int(seeds)
    print(json.dumps(accuracies))


if __name__ == "__main__":
    main(*sys.argv[1:])
