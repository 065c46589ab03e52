from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, one_hot
lazy from sklearn.cluster import KMeans

import nlbench
from nlbench import Batch, Output

# The paper warms up for 1,000 steps. A shorter run uses the `warmup` fraction of its steps, with
# a minimum, since the centres need trained features.
WARMUP_STEPS = 100, 1000


class Decode(nlbench.TrainingMethod):
    """Down-weights samples that lie nearer to other classes' centres (Ding et al., 2019)."""

    name, version = "decode", 2
    tunable = {"alpha": nlbench.Range(1, 8, log=True), "warmup": nlbench.Range(0.05, 0.4, log=True)}
    presets = {"paper": {"margin": 0}}
    centres: int = Field(1, ge=1, le=100, description="K, the centres of each class")
    alpha: float = Field(3, ge=0, description="confidence is exp(−α·violation)")
    ramp: float = Field(0, ge=0, le=1, description="fraction of the run over which α grows from 0")
    count: Literal["hard", "soft"] = Field("hard", description="count violations, or sum them")
    margin: float | None = Field(
        None, description="λ, by which the own centre must be nearest; by default calibrated, ≤ 0"
    )
    distance: Literal["euclidean", "cosine"] = "euclidean"
    weights: Literal["soft", "hard"] = Field("soft", description="the confidence, or thresholded")
    threshold: float = Field(0.2, ge=0, le=1, description="θ, for hard weights")
    low_weight: float = Field(0.01, ge=0, le=1, description="the hard weight at or below θ")
    centre_rate: float = Field(0.5, ge=0, le=1, description="τ, the centres' learning rate")
    own_class: bool = Field(
        False, description="also count the own class's centres, as in the paper's equation"
    )
    warmup: float = Field(
        0.1, ge=0, le=1, description="fraction of the run with all weights 1; 100 to 1,000 steps"
    )

    centre_vectors: Tensor
    """The centres, (C, K, D)."""
    is_absent: Tensor
    """A mask (C, K) of the centres that do not exist, because the class has too few samples."""

    def start(self) -> None:
        min_steps, max_steps = WARMUP_STEPS
        steps = self.run.steps
        self.first_step = int(min(max(self.warmup * steps, min(min_steps, steps / 2)), max_steps))
        self.current_margin = self.margin or 0.0

    def before_epoch(self) -> None:
        if self.run.step > self.first_step:
            self.calibrate_margin()

    def calibrate_margin(self) -> None:
        """Lower λ until the centres accept as many validation labels as the network predicts.

        Where classes overlap, the nearest centre is a worse classifier than the network, and
        λ = 0 rejects many correct labels.
        """
        validation = self.run.data.validation
        if self.margin is None and len(validation):
            output = nlbench.Model(self.run.networks).outputs(validation.inputs)
            labels = torch.tensor(validation.labels, device=self.run.device)
            correct_count = int((output.logits.argmax(1) == labels).sum())
            gaps = self.compute_gaps(output.features, labels).nan_to_num(posinf=0)
            self.current_margin = -max(0.0, gaps.kthvalue(max(correct_count, 1)).values.item())

    def step(self, batch: Batch) -> Tensor:
        if self.run.step == self.first_step:
            features = self.run.outputs().features
            self.initialise_centres(features, self.run.labels, self.run.data.classes)
            self.calibrate_margin()
        return super().step(batch)

    def loss(self, output: Output, batch: Batch) -> Tensor:
        if self.run.step < self.first_step:
            return super().loss(output, batch)
        features = output.features.detach()
        violation, nearest = self.compute_violation(features, batch.labels)
        ramp_progress = (self.run.step - self.first_step + 1) / max(self.ramp * self.run.steps, 1)
        weights = self.compute_weights(violation, self.alpha * min(ramp_progress, 1))
        self.update_centres(features, batch.labels * self.centres + nearest, weights)
        self.run.log_weights(batch.indices, weights)
        self.run.log(mean_weight=weights.mean())
        return (weights * cross_entropy(output.logits, batch.labels, reduction="none")).mean()

    def initialise_centres(self, features: Tensor, labels: Tensor, classes: int) -> None:
        self.centre_vectors = features.new_zeros(classes, self.centres, features.shape[1])
        self.is_absent = labels.new_ones(classes, self.centres, dtype=torch.bool)
        for label in labels.unique().tolist():
            class_centres = fit_k_means(features[labels == label], self.centres)
            self.centre_vectors[label, : len(class_centres)] = class_centres
            self.is_absent[label, : len(class_centres)] = False

    def compute_distances(self, features: Tensor) -> Tensor:
        """Return the distance from each sample to each centre, with shape (N, C, K)."""
        centres = self.centre_vectors.flatten(0, 1)
        if self.distance == "cosine":
            distances = 1 - normalize(features) @ normalize(centres).T
        else:
            distances = torch.cdist(features, centres)
        return distances.unflatten(1, self.is_absent.shape).masked_fill(self.is_absent, torch.inf)

    def compute_violation(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return v = Σ φ(max(0, d* − d + λ)), and the index of the nearest own-class centre."""
        distances = self.compute_distances(features)
        own = one_hot(labels, len(self.centre_vectors)).bool()[:, :, None]
        own_distance, nearest = distances.masked_fill(~own, torch.inf).amin(1).min(1)
        excess = (own_distance[:, None, None] - distances + self.current_margin).clamp_min(0)
        if not self.own_class:
            excess = excess.masked_fill(own, 0)
        return (excess > 0 if self.count == "hard" else excess).sum((1, 2)).float(), nearest

    def compute_weights(self, violation: Tensor, alpha: float) -> Tensor:
        confidence = torch.exp(-alpha * violation)
        if self.weights == "soft":
            return confidence
        return torch.where(confidence > self.threshold, 1.0, self.low_weight)

    def update_centres(self, features: Tensor, assigned: Tensor, weights: Tensor) -> None:
        """k ← k − τ·Σ w·∂d/∂k / (1 + |A|), where A holds the samples assigned to k."""
        centres = self.centre_vectors.flatten(0, 1)
        own = centres[assigned]
        if self.distance == "cosine":
            f, k = normalize(features), normalize(own)
            norms = own.norm(dim=1, keepdim=True).clamp_min(1e-12)
            gradients = ((f * k).sum(1, keepdim=True) * k - f) / norms
        else:
            gradients = own - features
        members = one_hot(assigned, len(centres)).float().T
        centres -= self.centre_rate * (members * weights) @ gradients / (1 + members.sum(1, True))

    def compute_gaps(self, features: Tensor, labels: Tensor) -> Tensor:
        """The distance to the nearest own-class centre minus that to the nearest other centre."""
        distances = self.compute_distances(features).amin(2)
        own = distances.gather(1, labels[:, None])[:, 0]
        return own - distances.scatter(1, labels[:, None], torch.inf).amin(1)

    def suspicion(self, model: nlbench.Model) -> np.ndarray | None:
        if self.run.step <= self.first_step or model.network is not self.run.network:
            return None  # The centres belong to the last checkpoint.
        gaps = self.compute_gaps(self.run.outputs().features, self.run.labels)
        return gaps.nan_to_num().cpu().numpy()


def fit_k_means(points: Tensor, count: int) -> Tensor:
    if count == 1:
        return points.mean(0, keepdim=True)
    if len(distinct := points.unique(dim=0)) <= count:
        return distinct
    return torch.from_numpy(KMeans(count).fit(points.cpu().numpy()).cluster_centers_).to(points)
