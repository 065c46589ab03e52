import math

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, one_hot

import nlbench
from nlbench import Batch, Network
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe
from nlbench_plugins.methods._mixing import draw_dominant_coefficient, mix_samples
from nlbench_plugins.methods.elr import (
    ASYMMETRIC_PARAMETERS,
    CIFAR10_PARAMETERS,
    CIFAR100_PARAMETERS,
    EarlyLearningRegularization,
)

PAPER_DECAY = 0.997
# The authors' ramps take 40,000 steps, and their epochs have 391.
CIFAR10_STEPS, CIFAR100_STEPS, RAMP_STEPS = 200 * 391, 250 * 391, 40_000

CIFAR10_SETTINGS = {
    "alpha": 1,
    "decay": PAPER_DECAY,
    "decay_ramp": RAMP_STEPS / CIFAR10_STEPS,
    "ramp": 0,
    "refine": False,
} | build_cifar_recipe("step", 200, milestones="150")
CIFAR100_SETTINGS = (
    CIFAR10_SETTINGS
    | dict.fromkeys(["ramp", "decay_ramp"], RAMP_STEPS / CIFAR100_STEPS)
    | {"refine": True}
    | build_cifar_recipe("step", 250, milestones="200")
)


class EarlyLearningRegularizationPlus(EarlyLearningRegularization):
    """ELR with mixup and two networks, each of which takes its targets from the other's averaged
    weights (Liu et al., 2020)."""

    name, version = "elr-plus", 1
    networks = 2
    tunable = EarlyLearningRegularization.tunable | {"alpha": nlbench.Range(0.2, 8, log=True)}
    presets = {
        "cifar10": CIFAR10_PARAMETERS | CIFAR10_SETTINGS,
        "cifar10-asymmetric": ASYMMETRIC_PARAMETERS | CIFAR10_SETTINGS,
        "cifar100": CIFAR100_PARAMETERS | CIFAR100_SETTINGS,
    }
    alpha: float = Field(1, gt=0, description="the mixing coefficient is drawn from Beta(α, α)")
    decay: float | None = Field(
        None,
        ge=0,
        lt=1,
        description="γ, the momentum of the averaged weights; by default 0.997^(78200/steps)",
    )
    decay_ramp: float = Field(
        0.5, ge=0, le=1, description="fraction of the run over which γ rises to its value"
    )
    ramp: float = Field(
        0, ge=0, le=1, description="fraction of the run over which λ rises to its value"
    )
    refine: bool = Field(False, description="whether the mixed labels are weighted by the targets")

    def start(self) -> None:
        super().start()
        self.targets = self.targets.repeat(2, 1, 1)
        # In training mode, so that batch norm uses each batch's statistics and needs no average.
        self.averages = [
            nlbench.ExponentialMovingAverage(network).train() for network in self.run.networks
        ]

    def step(self, batch: Batch) -> Tensor:
        losses = []
        for index, network in enumerate(self.run.networks):
            peer_logits = self.averages[1 - index](batch.inputs).logits
            targets = self.update_targets(self.targets[index], batch.indices, peer_logits)
            losses.append(self.compute_mixed_loss(network, batch, targets))
        return losses[0] + losses[1]

    def compute_mixed_loss(self, network: Network, batch: Batch, targets: Tensor) -> Tensor:
        data = self.run.data
        labels_and_targets = torch.stack([one_hot(batch.labels, data.classes).float(), targets], 1)
        coefficient = draw_dominant_coefficient(data.rng, self.alpha)
        inputs, mixed = mix_samples(batch.inputs, labels_and_targets, coefficient)
        labels, targets = mixed.unbind(1)
        if self.refine:
            labels = normalize(labels * targets, p=1)
        logits = network(inputs).logits
        ramp = compute_ramp(self.run.progress, self.ramp)
        return cross_entropy(logits, labels) + ramp * self.compute_regulariser(logits, targets)

    def after_step(self) -> None:
        run = self.run
        decay = PAPER_DECAY ** (CIFAR10_STEPS / run.steps) if self.decay is None else self.decay
        for average in self.averages:
            average.update(decay * compute_ramp(run.progress, self.decay_ramp), copy_buffers=False)

    def combine(self, logits: list[Tensor]) -> Tensor:
        return (logits[0] + logits[1]) / 2


def compute_ramp(progress: float, length: float) -> float:
    """Return exp(−5(1 − progress/length)²), and 1 once `progress` reaches `length`."""
    return math.exp(-5 * (1 - progress / length) ** 2) if progress < length else 1
