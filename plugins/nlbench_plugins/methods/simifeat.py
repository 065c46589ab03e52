from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from nlbench import NoisyData
from nlbench_plugins.methods._features import Scaler, find_groups, select_label_values
from nlbench_plugins.methods._hoc import estimate_transition_and_priors
from nlbench_plugins.methods._neighbours import Neighbours, count_votes, find_training_neighbours
from nlbench_plugins.methods.linear_probe import LinearProbe


class SimiFeat(LinearProbe):
    """Removes the labels that their nearest neighbours contradict, and fits a linear probe to the
    rest (Zhu, Dong and Liu, 2022)."""

    name, version = "simifeat", 1
    tunable = {"k": (5, 10, 20, 50), "rule": ("rank", "vote")}
    presets = {
        "cifar10": {"k": 10, "rule": "rank", "margin": 0.05},
        "cifar10-vote": {"k": 10, "rule": "vote"},
    }
    k: int = Field(10, ge=3, le=1000, description="neighbours, including the sample itself")
    rule: Literal["rank", "vote"] = Field(
        "rank", description="remove HOC's estimated fraction of each class, or the outvoted labels"
    )
    margin: float = Field(
        0, ge=0, le=0.5, description="rank removes from margin to 1 − margin of each class"
    )

    def fit(self, data: NoisyData[np.ndarray]) -> None:
        inputs, labels, groups = data.train.inputs, data.train.labels, find_groups(data)
        features = Scaler.from_inputs(inputs, "unit").transform(inputs)
        _, others = find_training_neighbours(features, groups, self.k - 1)
        votes = compute_soft_labels(others, labels, data.classes)
        self.suspicion_scores = -np.log(select_label_values(votes, labels) + 1e-8)
        self.transition: np.ndarray | None = None
        self.flagged = votes.argmax(1) != labels
        if self.rule == "rank" and (is_complete := others.is_present[:, 1]).any():
            triples = np.column_stack([labels, labels[others.indices[:, :2]]])[is_complete]
            self.transition, priors = estimate_transition_and_priors(triples, data.classes)
            frequencies = np.bincount(labels, minlength=data.classes).clip(1) / len(labels)
            fractions = 1 - self.transition.diagonal() * priors / frequencies
            fractions = fractions.clip(self.margin, 1 - self.margin)
            self.flagged = flag_highest_scores(self.suspicion_scores, labels, fractions)
        is_kept = ~self.flagged | self.flagged.all()
        self.select_model(replace(data, train=data.train.take(is_kept), groups=groups[is_kept]))

    def notes(self) -> dict[str, Any]:
        detection_notes = {"removed_fraction": self.flagged.mean(), "transition": self.transition}
        return super().notes() | detection_notes


def compute_soft_labels(others: Neighbours, labels: np.ndarray, classes: int) -> np.ndarray:
    """Sum the cosine similarities of a sample and its neighbours by label, to unit L2 length.

    The sample's own similarity is extrapolated from the two nearest, as 2s₁ − s₂.
    """
    similarities = (1 - others.squared_distances / 2).clip(0)
    self_similarities = (2 * similarities[:, 0] - similarities[:, 1]).clip(1e-6)
    voter_labels = np.column_stack([labels, labels[others.indices]])
    votes = count_votes(voter_labels, np.column_stack([self_similarities, similarities]), classes)
    return votes / np.linalg.norm(votes, axis=1, keepdims=True)


def flag_highest_scores(
    scores: np.ndarray, labels: np.ndarray, fractions: np.ndarray
) -> np.ndarray:
    """Among the samples of each label j, flag the `fractions[j]` with the highest `scores`."""
    flagged = np.zeros(len(labels), bool)
    for label, fraction in enumerate(fractions):
        indices = np.flatnonzero(labels == label)
        order = np.argsort(-scores[indices], kind="stable")
        flagged[indices[order[: int(fraction * len(indices))]]] = True
    return flagged
