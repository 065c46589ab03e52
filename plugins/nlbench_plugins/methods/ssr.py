import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, cross_entropy, normalize, one_hot

import nlbench
from nlbench import Batch
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe
from nlbench_plugins.methods._mixing import draw_dominant_coefficient, mix_samples

MIN_NEIGHBOUR_COUNT, PAPER_NEIGHBOUR_COUNT, PAPER_SAMPLE_COUNT = 20, 200, 50_000
MAX_NEIGHBOUR_FRACTION = 0.4  # Of the mean class size, as the authors' k is on CIFAR-100.
HIDDEN_WIDTH, EMBEDDING_WIDTH = 256, 128
MAX_SIMILARITY_ELEMENTS = 2**24

CIFAR_SETTINGS = {
    "k": PAPER_NEIGHBOUR_COUNT,
    "theta_s": 1,
    "theta_r": 0.9,
    "consistency": 1,
    "alpha": 4,
    "warmup": 0,
    "strong": "randaugment",
} | build_cifar_recipe("cosine", 300, min_lr=4e-4)


class SampleSelectionAndRelabelling(nlbench.TrainingMethod):
    """Relabels confident samples, and trains on those whose label wins a vote among their nearest
    neighbours (Feng et al., 2022)."""

    name, version = "ssr", 1
    tunable = {
        "k": (10, 25, 50, 100, 200),
        "theta_r": nlbench.Range(0.7, 1),
        "theta_s": nlbench.Range(0.5, 1),
    }
    noise_specific_presets = ("cifar100-uniform-50", "cifar100-uniform-80", "cifar100-uniform-90")
    presets = dict.fromkeys(["cifar10", "cifar100"], CIFAR_SETTINGS) | dict.fromkeys(
        noise_specific_presets, CIFAR_SETTINGS | {"theta_r": 0.8}
    )
    k: int | None = Field(
        None,
        ge=1,
        description="the number of neighbours; by default N/250, from 20 to 200, at most 0.4·N/C",
    )
    theta_s: float = Field(
        1, ge=0, le=1, description="θₛ, a selected label's minimum vote, relative to the largest"
    )
    theta_r: float = Field(
        0.9, ge=0, le=1, description="θᵣ, the probability above which a sample is relabelled"
    )
    consistency: float = Field(1, ge=0, description="λ, the weight of the feature consistency loss")
    alpha: float = Field(4, gt=0, description="the mixing coefficient is drawn from Beta(α, α)")
    warmup: float = Field(0, ge=0, le=1, description="fraction of the epochs with cross-entropy")
    strong: nlbench.AugmentationSpec = Field(
        "randaugment:count=1", description="the strong view of images"
    )

    def start(self) -> None:
        run = self.run
        self.first_epoch = round(self.warmup * run.epochs)
        self.has_images = run.data.train.inputs.ndim == 4
        if self.has_images and self.consistency:
            self.projector = build_head(run.network.head.in_features)
            self.predictor = build_head(EMBEDDING_WIDTH)

    def before_epoch(self) -> None:
        run = self.run
        if run.epoch < self.first_epoch:
            return
        logits, features = run.outputs()
        confidence, predicted = logits.softmax(1).max(1)
        self.corrected_labels = labels = torch.where(
            confidence > self.theta_r, predicted, run.labels
        )
        votes = compute_balanced_votes(features, labels, run.data.classes, self.count_neighbours())
        is_selected = votes.gather(1, labels[:, None])[:, 0] >= self.theta_s * votes.amax(1)
        if not is_selected.any():
            is_selected = ~is_selected
        self.keeps_label = is_selected & (labels == run.labels)
        self.balanced_indices = draw_balanced_indices(labels, is_selected)
        run.log(
            selected=is_selected.float().mean(), relabelled=(labels != run.labels).float().mean()
        )

    def count_neighbours(self) -> int:
        sample_count = len(self.run.labels)
        max_count = max(1, round(MAX_NEIGHBOUR_FRACTION * sample_count / self.run.data.classes))
        scaled_count = round(PAPER_NEIGHBOUR_COUNT * min(1, sample_count / PAPER_SAMPLE_COUNT))
        return min(self.k or min(max(scaled_count, MIN_NEIGHBOUR_COUNT), max_count), sample_count)

    def step(self, batch: Batch) -> Tensor:
        if self.run.epoch < self.first_epoch:
            return super().step(batch)
        self.run.log_weights(batch.indices, self.keeps_label[batch.indices])
        # The loop's batches partition range(N) at random, so they also partition the N draws.
        loss = self.compute_mixup_loss(self.balanced_indices[batch.indices])
        if self.has_images and self.consistency:
            loss = loss + self.consistency * self.compute_consistency_loss(batch)
        return loss

    def compute_mixup_loss(self, indices: Tensor) -> Tensor:
        run = self.run
        indices = indices.repeat(2) if self.has_images else indices
        inputs = run.batch(indices, view="strong" if self.has_images else "weak").inputs
        targets = one_hot(self.corrected_labels[indices], run.data.classes).float()
        coefficient = draw_dominant_coefficient(run.data.rng, self.alpha)
        inputs, targets = mix_samples(inputs, targets, coefficient)
        return cross_entropy(run.network(inputs).logits, targets)

    def compute_consistency_loss(self, batch: Batch) -> Tensor:
        run = self.run
        with torch.no_grad():
            weak = self.projector(run.network(batch.inputs).features)
        strong = self.projector(run.network(run.batch(batch.indices, "strong").inputs).features)
        return -cosine_similarity(self.predictor(strong), weak).mean()


def build_head(input_width: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(input_width, HIDDEN_WIDTH),
        nn.BatchNorm1d(HIDDEN_WIDTH),
        nn.ReLU(),
        nn.Linear(HIDDEN_WIDTH, EMBEDDING_WIDTH),
    )


def compute_balanced_votes(features: Tensor, labels: Tensor, class_count: int, k: int) -> Tensor:
    """Return (N, C): the fraction of each class that is among a sample's `k` nearest neighbours by
    cosine similarity. A sample is one of its own neighbours."""
    features, votes = normalize(features), features.new_zeros(len(labels), class_count)
    chunk_size = max(1, MAX_SIMILARITY_ELEMENTS // len(labels))
    for queries, counts in zip(features.split(chunk_size), votes.split(chunk_size), strict=True):
        neighbour_labels = labels[(queries @ features.T).topk(k, sorted=False).indices]
        counts.scatter_add_(1, neighbour_labels, counts.new_ones(neighbour_labels.shape))
    return votes / labels.bincount(minlength=class_count).clamp_min(1)


def draw_balanced_indices(labels: Tensor, is_selected: Tensor) -> Tensor:
    """Return N indices of selected samples, equally many from each class that has any.

    Each class cycles through its selected samples in random order.
    """
    selected = is_selected.nonzero()[:, 0]
    shuffled = selected[torch.randperm(len(selected), device=labels.device)]
    sorted_labels, order = labels[shuffled].sort(stable=True)
    class_sizes = sorted_labels.unique_consecutive(return_counts=True)[1]
    class_starts = class_sizes.cumsum(0) - class_sizes
    draws = torch.arange(len(labels), device=labels.device)
    classes, ranks = draws % len(class_sizes), draws // len(class_sizes)
    return shuffled[order[class_starts[classes] + ranks % class_sizes[classes]]]
