import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

import nlbench
from nlbench import Batch
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe
from nlbench_plugins.methods._mixing import (
    compute_masked_loss,
    draw_dominant_coefficient,
    shuffle_selected,
)

PAPER_MOMENTUM, PAPER_EPOCHS = 0.99, 200
GCE_EXPONENT = 0.7
MAX_CORRECTION_THRESHOLD = 0.99

PAPER_PARAMETERS = {
    "momentum": PAPER_MOMENTUM,
    "hard": 1,
    "sigma": 0.5,
    "alpha": 5,
    "warmup": 20 / PAPER_EPOCHS,
}
SGD_SETTINGS = PAPER_PARAMETERS | build_cifar_recipe(
    "step", PAPER_EPOCHS, milestones="80/160", lr=0.1, momentum=0, weight_decay=1e-3
)
INSTANCE_SETTINGS = SGD_SETTINGS | {"warmup": 15 / PAPER_EPOCHS}
HIGH_NOISE_PARAMETERS = {"momentum": 0.95, "hard": 0.2}
# The authors' code branches on the noise, in the same way on both datasets.
SETTINGS_BY_SUFFIX = {
    "": SGD_SETTINGS,
    "-asymmetric": SGD_SETTINGS | {"momentum": 0.95},
    "-instance": INSTANCE_SETTINGS,
    "-instance-60": INSTANCE_SETTINGS | HIGH_NOISE_PARAMETERS,
    "-uniform-80": PAPER_PARAMETERS
    | HIGH_NOISE_PARAMETERS
    | build_cifar_recipe("linear", PAPER_EPOCHS, optimiser="adam", lr=1e-3, weight_decay=0),
}


class DynamicInstanceSelection(nlbench.TrainingMethod):
    """Gives each sample a confidence threshold for each of two views, which divide the labels into
    clean, hard and corrected (Li et al., 2023)."""

    name, version = "disc", 1
    tunable = {
        "momentum": nlbench.Range(0.8, 0.99),
        "hard": nlbench.Range(0.2, 1),
        "warmup": nlbench.Range(0.03, 0.3, log=True),
    }
    presets = {
        dataset + suffix: settings
        for dataset in ("cifar10", "cifar100")
        for suffix, settings in SETTINGS_BY_SUFFIX.items()
    }
    noise_specific_presets = tuple(preset for preset in presets if "-" in preset)
    momentum: float | None = Field(
        None, ge=0, lt=1, description="λ, the thresholds' momentum; by default 0.99^(200/epochs)"
    )
    hard: float = Field(1, ge=0, description="λₕ, the weight of the hard samples' loss")
    sigma: float = Field(
        0.5, ge=0, le=1, description="σ, the margin over the threshold that a correction needs"
    )
    alpha: float = Field(5, gt=0, description="the mixing coefficient is drawn from Beta(α, α)")
    warmup: float = Field(0.1, ge=0, le=1, description="fraction of the epochs with cross-entropy")
    strong: nlbench.AugmentationSpec = Field("randaugment", description="the strong view of images")

    def start(self) -> None:
        run, sample_count = self.run, len(self.run.labels)
        self.first_epoch = max(1, round(self.warmup * run.epochs))
        view_count = 2 if run.data.train.inputs.ndim == 4 else 1
        self.thresholds = torch.full(
            (view_count, sample_count), 1 / sample_count, device=run.device
        )
        self.probabilities = torch.zeros(
            view_count, sample_count, run.data.classes, device=run.device
        )

    def step(self, batch: Batch) -> Tensor:
        run, indices, views = self.run, batch.indices, [batch.inputs]
        if len(self.thresholds) == 2:
            views.append(run.batch(indices, view="strong").inputs)
        logits = run.network(torch.cat(views)).logits.unflatten(0, (len(views), -1))
        self.probabilities[:, indices] = logits.detach().softmax(2)
        losses = torch.stack([cross_entropy(z, batch.labels, reduction="none") for z in logits])
        if run.epoch < self.first_epoch:
            return losses.sum(0).mean()
        is_clean, is_hard = self.is_clean[indices], self.is_hard[indices]
        run.log_weights(indices, is_clean | is_hard)
        gce_losses = -torch.expm1(-GCE_EXPONENT * losses) / GCE_EXPONENT
        loss = (is_clean * losses + self.hard * is_hard * gce_losses).sum(0).mean()
        return loss + sum(self.compute_mixup_loss(inputs, indices) for inputs in views)

    def compute_mixup_loss(self, inputs: Tensor, indices: Tensor) -> Tensor:
        """The mean loss of mixup among the batch's clean, hard and corrected samples."""
        run, is_selected = self.run, self.is_selected[indices]
        targets = one_hot(self.corrected_labels[indices], run.data.classes).float()
        first, second = shuffle_selected(is_selected), shuffle_selected(is_selected)
        coefficient = draw_dominant_coefficient(run.data.rng, self.alpha)
        logits = run.network(inputs[second].lerp(inputs[first], coefficient)).logits
        is_first_copy = torch.arange(len(inputs), device=run.device) < is_selected.sum()
        mixed_targets = targets[second].lerp(targets[first], coefficient)
        return compute_masked_loss(logits, mixed_targets, is_first_copy)

    def after_epoch(self) -> None:
        self.divide_samples()
        default_momentum = PAPER_MOMENTUM ** (PAPER_EPOCHS / self.run.epochs)
        momentum = default_momentum if self.momentum is None else self.momentum
        self.thresholds = self.probabilities.amax(2).lerp(self.thresholds, momentum)

    def divide_samples(self) -> None:
        """Choose the next epoch's sets and labels, from this epoch's probabilities (V, N, C)."""
        p, labels = self.probabilities, self.run.labels
        is_above_threshold = p.take_along_dim(labels[None, :, None], 2)[..., 0] > self.thresholds
        keeps_label = is_above_threshold.any(0)
        self.is_clean = is_above_threshold.all(0)
        self.is_hard = keeps_label & ~self.is_clean
        confidence, predicted = p.mean(0).max(1)
        min_confidence = (self.thresholds.mean(0) + self.sigma).clamp_max(MAX_CORRECTION_THRESHOLD)
        self.is_selected = keeps_label | (confidence > min_confidence)
        self.corrected_labels = torch.where(keeps_label, labels, predicted)
        self.run.log(selected=self.is_selected.float().mean())
