"""Our lower bound on the labels that a selection method keeps in each class."""

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

import nlbench

CLASS_FLOOR_FIELD = Field(
    True, description="each class keeps at least its estimated number of correct labels"
)


def estimate_correct_counts(logits: Tensor, labels: Tensor) -> Tensor:
    """Return each class's number of correct labels: the diagonal of the confident joint
    (Northcutt et al., 2021). It synchronises a GPU."""
    joint = nlbench.compute_confident_joint(logits.softmax(1).cpu().numpy(), labels.cpu().numpy())
    return torch.tensor(joint.diagonal().round().astype(int), device=labels.device)


def select_class_floor(logits: Tensor, labels: Tensor, counts: Tensor | None = None) -> Tensor:
    """Mask the `counts[c]` smallest losses of each class c. By default, estimate `counts`."""
    counts = estimate_correct_counts(logits, labels) if counts is None else counts
    losses = cross_entropy(logits, labels, reduction="none")
    return rank_within_class(losses, labels) < counts[labels]


def rank_within_class(losses: Tensor, labels: Tensor) -> Tensor:
    """Return each sample's rank by loss among the samples with its label, from 0."""
    by_loss = losses.argsort(stable=True)
    sorted_labels, by_label = labels[by_loss].sort(stable=True)
    class_starts = torch.searchsorted(sorted_labels, labels)
    return by_loss[by_label].argsort() - class_starts
