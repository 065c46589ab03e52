import math
import warnings
from collections.abc import Iterable
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div, one_hot
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.mixture import GaussianMixture

import nlbench
from nlbench import Batch, Network
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe
from nlbench_plugins.methods._class_floor import CLASS_FLOOR_FIELD, select_class_floor
from nlbench_plugins.methods._mixing import draw_dominant_coefficient, mix_samples
from nlbench_plugins.methods._two_networks import TwoNetworkMethod, compute_masked_mean

PUBLISHED_SETTINGS = {
    "alpha": 4,
    "threshold": 0.5,
    "temperature": 0.5,
    "ramp": 16 / 300,
    "batches": "balanced",
    "prior": "uniform",
    "class_floor": False,
} | build_cifar_recipe("step", 300, milestones="150")
CIFAR10_SETTINGS = PUBLISHED_SETTINGS | {"warmup": 10 / 300}
CIFAR100_SETTINGS = PUBLISHED_SETTINGS | {"warmup": 30 / 300}


class DivideMix(TwoNetworkMethod):
    """Each of two networks splits the samples into labelled and unlabelled for the other, which
    learns from both by MixMatch (Li et al., 2020)."""

    name, version = "dividemix", 3
    tunable = {"warmup": nlbench.Range(0.03, 0.3, True), "unlabelled": nlbench.Range(1, 150, True)}
    presets = {
        "cifar10-uniform-20": CIFAR10_SETTINGS | {"unlabelled": 0},
        "cifar10-uniform-50": CIFAR10_SETTINGS | {"unlabelled": 25},
        "cifar10-uniform-80": CIFAR10_SETTINGS | {"unlabelled": 25},
        "cifar10-asymmetric": CIFAR10_SETTINGS | {"unlabelled": 0, "penalty": 1},
        "cifar100-uniform-20": CIFAR100_SETTINGS | {"unlabelled": 25},
        "cifar100-uniform-50": CIFAR100_SETTINGS | {"unlabelled": 150},
        "cifar100-uniform-80": CIFAR100_SETTINGS | {"unlabelled": 150},
        "cifar100-uniform-90": CIFAR100_SETTINGS
        | {"unlabelled": 150, "threshold": 0.6, "window": 5},
        # CIFAR-N is newer than DivideMix. These are the runs of Hudovernik et al.'s reproduction.
        "cifar10n": CIFAR10_SETTINGS | {"unlabelled": 0, "penalty": 1},
        "cifar100n": CIFAR100_SETTINGS | {"unlabelled": 0, "penalty": 1},
    }
    noise_specific_presets = tuple(presets)
    warmup: float = Field(0.1, ge=0, le=1, description="fraction of the epochs with cross-entropy")
    unlabelled: float | None = Field(
        None,
        ge=0,
        description="λᵤ, the weight of the unlabelled loss; by default 25·min(1, C/10) times the "
        "fraction of the samples that are unlabelled",
    )
    alpha: float = Field(4, gt=0, description="the mixing coefficient is drawn from Beta(α, α)")
    threshold: float = Field(
        0.5, ge=0, lt=1, description="P(clean) above which a sample keeps its label"
    )
    temperature: float = Field(0.5, gt=0, description="T; targets are raised to the power 1/T")
    ramp: float = Field(
        16 / 300, gt=0, le=1, description="fraction of the run over which λᵤ rises from 0"
    )
    penalty: float = Field(0, ge=0, description="the weight of the negative entropy in the warm-up")
    window: int = Field(1, ge=1, description="epochs over which the losses are averaged")
    batches: Literal["shared", "balanced"] = Field(
        "shared",
        description="both networks train on each ordinary batch, or each in turn on batches that "
        "are half labelled",
    )
    prior: Literal["observed", "uniform"] = Field(
        "observed", description="the class distribution that the mean prediction is pulled towards"
    )
    class_floor: bool = CLASS_FLOOR_FIELD

    def start(self) -> None:
        run, classes = self.run, self.run.data.classes
        self.first_epoch = max(1, round(self.warmup * run.epochs))
        self.recent_losses: list[np.ndarray] = []
        self.class_prior = torch.full((classes,), 1 / classes, device=run.device)
        if self.prior == "observed":
            self.class_prior = run.labels.bincount(minlength=classes) / len(run.labels)

    def before_epoch(self) -> None:
        run = self.run
        if run.epoch >= self.first_epoch:
            logits = [run.outputs(network).logits for network in run.networks]
            losses = np.stack([compute_scaled_losses(each, run.labels) for each in logits])
            self.recent_losses = [*self.recent_losses, losses][-self.window :]
            estimates = [
                compute_low_loss_posterior(each) for each in np.mean(self.recent_losses, 0)
            ]
            p_clean = torch.tensor(np.stack(estimates), device=run.device)
            if self.class_floor:
                floors = torch.stack([select_class_floor(each, run.labels) for each in logits])
                p_clean = p_clean.masked_fill(floors, 1)
            self.p_clean = p_clean.flip(0)  # Each network trains on the other's estimate.
            self.unlabelled_fraction = (p_clean <= self.threshold).float().mean().item()

    def get_epoch_batches(self) -> Iterable[Tensor]:
        run = self.run
        if self.batches == "shared" or run.epoch < self.first_epoch:
            return run.create_batches()
        first, second = (
            create_balanced_batches(is_labelled, run.recipe.batch // 2)
            for is_labelled in self.p_clean > self.threshold
        )
        self.second_network_start_step = run.step + len(first)
        return first + second

    def step(self, batch: Batch) -> Tensor:
        run = self.run
        if run.epoch < self.first_epoch:
            return self.compute_warmup_loss(batch, self.penalty)
        # A network without a loss gets no gradient, so the optimiser does not decay it either.
        trained = [0, 1]
        if self.batches == "balanced":
            trained = [int(run.step >= self.second_network_start_step)]
        views = torch.cat([batch.inputs, run.batch(batch.indices).inputs])
        guesses = [
            guess_labels(network, views, k in trained) for k, network in enumerate(run.networks)
        ]
        mean_guess, label = (guesses[0] + guesses[1]) / 2, one_hot(batch.labels, run.data.classes)
        run.log_weights(batch.indices, self.p_clean[0, batch.indices] > self.threshold)
        losses = []
        for k in trained:
            w = self.p_clean[k, batch.indices]
            is_labelled = w > self.threshold
            refined = guesses[k].lerp(label.float(), w[:, None])
            targets = torch.where(is_labelled[:, None], refined, mean_guess)
            sharpened = (targets.log() / self.temperature).softmax(1).repeat(2, 1)
            coefficient = draw_dominant_coefficient(run.data.rng, self.alpha)
            inputs, mixed = mix_samples(views, sharpened, coefficient)
            logits = run.networks[k](inputs).logits
            losses.append(self.compute_mixmatch_loss(logits, mixed, is_labelled.repeat(2)))
        return torch.stack(losses).sum()

    def compute_mixmatch_loss(self, logits: Tensor, targets: Tensor, is_labelled: Tensor) -> Tensor:
        p, run = logits.softmax(1), self.run
        ramp = min(1, (run.progress - self.first_epoch / run.epochs) / self.ramp)
        losses = cross_entropy(logits, targets, reduction="none")
        labelled = compute_masked_mean(losses, is_labelled)
        unlabelled = compute_masked_mean((p - targets).square().mean(1), ~is_labelled)
        prior_divergence = kl_div(
            p.mean(0).clamp_min(1e-12).log(), self.class_prior, reduction="sum"
        )
        return labelled + ramp * self.compute_unlabelled_weight() * unlabelled + prior_divergence

    def compute_unlabelled_weight(self) -> float:
        if self.unlabelled is not None:
            return self.unlabelled
        # The squared error is a mean over classes, so with few classes it would dominate. With
        # little noise the unlabelled samples are the hard ones, whose guesses are mostly wrong.
        return 25 * min(1, self.run.data.classes / 10) * self.unlabelled_fraction

    def combine(self, logits: list[Tensor]) -> Tensor:
        return logits[0] + logits[1]

    def suspicion(self, model: nlbench.Model) -> np.ndarray:
        run = self.run
        losses = [
            compute_scaled_losses(run.outputs(each).logits, run.labels) for each in model.networks
        ]
        return 1 - np.mean([compute_low_loss_posterior(each) for each in losses], axis=0)


def create_balanced_batches(is_labelled: Tensor, group_size: int) -> list[Tensor]:
    """Return one pass over the labelled indices in groups of `group_size`, each joined to as many
    unlabelled indices, which are reshuffled whenever they are exhausted."""
    labelled, unlabelled = is_labelled.nonzero()[:, 0], (~is_labelled).nonzero()[:, 0]
    if not len(labelled):
        return []
    pass_count = math.ceil(len(labelled) / len(unlabelled)) if len(unlabelled) else 1
    passes = [shuffle_indices(unlabelled) for _ in range(pass_count)]
    labelled, unlabelled = shuffle_indices(labelled), torch.cat(passes)[: len(labelled)]
    groups = [slice(start, start + group_size) for start in range(0, len(labelled), group_size)]
    return [torch.cat([labelled[group], unlabelled[group]]) for group in groups]


def shuffle_indices(indices: Tensor) -> Tensor:
    return indices[torch.randperm(len(indices), device=indices.device)]


@torch.no_grad()
def guess_labels(network: Network, views: Tensor, is_training: bool) -> Tensor:
    """Return the mean probabilities over the two views that `views` concatenates."""
    if not is_training:
        network.eval()
    guesses = network(views).logits.softmax(1).unflatten(0, (2, -1)).mean(0)
    if not is_training:
        network.train()
    return guesses


def compute_scaled_losses(logits: Tensor, labels: Tensor) -> np.ndarray:
    """Return the cross-entropies, scaled to [0, 1]."""
    losses = cross_entropy(logits, labels, reduction="none").cpu().numpy()
    return (losses - losses.min()) / max(np.ptp(losses), 1e-9)


def compute_low_loss_posterior(losses: np.ndarray) -> np.ndarray:
    """Return P(low-mean component) under a mixture of two Gaussians, or 1 for constant losses."""
    if (loss_range := np.ptp(losses)) < 1e-9:
        return np.ones(len(losses), np.float32)
    scaled = ((losses - losses.min()) / loss_range)[:, None].astype(np.float64)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture = GaussianMixture(2, max_iter=10, tol=1e-2, reg_covar=5e-4).fit(scaled)
    return mixture.predict_proba(scaled)[:, mixture.means_.argmin()].astype(np.float32)
