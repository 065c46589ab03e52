import math

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

import nlbench
from nlbench import Batch, Network, Output
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe
from nlbench_plugins.methods._class_floor import (
    CLASS_FLOOR_FIELD,
    rank_within_class,
    select_class_floor,
)
from nlbench_plugins.methods._mixing import compute_masked_loss, shuffle_selected
from nlbench_plugins.methods._two_networks import TwoNetworkMethod

MIXUP_ALPHA = 4
FMIX_DECAY_POWER = 3
TEMPERATURE = 0.5
MAX_SELECTED_FRACTION = 0.9

PUBLISHED_SETTINGS = {
    "rho": 0.5,
    "class_floor": False,
    "ramp": 50 / 600,
    "relabel": 250 / 600,
    "unlabelled": 0.1,
    "memory": 0.085,  # A momentum of 0.9999, in a run of 600 epochs of 196 steps.
    # The authors' code ignores its magnitude of 5, and draws each one from the whole range.
    "strong": "randaugment:count=3:magnitude=15",
    **build_cifar_recipe("cosine", 600, lr=0.05, min_lr=5e-5, batch=256),
}
CIFAR10_SETTINGS = {"tau": 0.99, "alpha": 0.8, "warmup": 10 / 600} | PUBLISHED_SETTINGS
CIFAR100_SETTINGS = {"tau": 0.95, "alpha": 0.5, "warmup": 30 / 600} | PUBLISHED_SETTINGS


class ProMix(TwoNetworkMethod):
    """Each of two networks selects small-loss and confident labels, and learns from them with
    strong augmentation and logits adjusted for class bias (Xiao et al., 2023)."""

    name, version = "promix", 2
    tunable = {
        "rho": nlbench.Range(0.2, 0.9),
        "tau": (0.8, 0.9, 0.95, 0.99),
        "warmup": nlbench.Range(0.015, 0.15, log=True),
    }
    presets = {
        "cifar10n": CIFAR10_SETTINGS,
        "cifar10-uniform-20": CIFAR10_SETTINGS | {"rho": 0.7},
        "cifar10-uniform-50": CIFAR10_SETTINGS,
        "cifar10-asymmetric": CIFAR10_SETTINGS | {"penalty": 1},
        "cifar100n": CIFAR100_SETTINGS,
        "cifar100-uniform-20": CIFAR100_SETTINGS | {"rho": 0.7},
        "cifar100-uniform-50": CIFAR100_SETTINGS,
    }
    # The other presets have the values that the authors use for every other noise.
    noise_specific_presets = ("cifar10-uniform-20", "cifar10-asymmetric", "cifar100-uniform-20")
    rho: float = Field(0.5, gt=0, le=1, description="each class keeps its ρN/C smallest losses")
    tau: float = Field(0.99, ge=0, le=1, description="τ, the probability that counts as confident")
    alpha: float = Field(0.8, ge=0, description="α, the weight of the log prior in the logits")
    unlabelled: float = Field(0.1, ge=0, description="the peak weight of the unselected samples")
    warmup: float = Field(
        10 / 600, ge=0, le=1, description="fraction of the epochs with cross-entropy"
    )
    ramp: float = Field(
        50 / 600, gt=0, le=1, description="fraction of the epochs over which γ rises to 1"
    )
    relabel: float = Field(
        250 / 600, ge=0, le=1, description="final fraction of the epochs with guessed labels"
    )
    memory: float = Field(
        0.085, gt=0, description="fraction of the run over which the class priors are averaged"
    )
    strong: nlbench.AugmentationSpec = Field(
        "randaugment:count=3:magnitude=15", description="the strong view of images"
    )
    penalty: float = Field(0, ge=0, description="the weight of the negative entropy in the warm-up")
    class_floor: bool = CLASS_FLOOR_FIELD

    def extend_network(self, network: Network) -> None:
        head = network.head
        network.add_module("auxiliary_head", nn.Linear(head.in_features, head.out_features))

    def start(self) -> None:
        run, classes = self.run, self.run.data.classes
        self.first_epoch = max(1, round(self.warmup * run.epochs))
        self.first_relabel_epoch = run.epochs - round(self.relabel * run.epochs)
        # For each network: π of the selected samples, and π′ of the others.
        self.priors = torch.full((2, 2, classes), 1 / classes, device=run.device)

    def before_epoch(self) -> None:
        run = self.run
        if run.epoch >= self.first_epoch:
            quota = math.ceil(self.rho * len(run.labels) / run.data.classes)
            logits = [run.outputs(network).logits for network in run.networks]
            losses = [cross_entropy(each, run.labels, reduction="none") for each in logits]
            self.has_small_loss = torch.stack(
                [rank_within_class(each, run.labels) < quota for each in losses]
            )
            if self.class_floor:
                floors = [select_class_floor(each, run.labels) for each in logits]
                self.has_small_loss |= torch.stack(floors)

    def step(self, batch: Batch) -> Tensor:
        run = self.run
        if run.epoch < self.first_epoch:
            return self.compute_warmup_loss(batch, self.penalty)
        strong = run.batch(batch.indices, view="strong").inputs if batch.inputs.ndim == 4 else None
        weak = [network(batch.inputs) for network in run.networks]
        z = torch.stack([output.logits.detach() for output in weak])
        keeps_label, is_selected = self.select_samples(z.softmax(2), batch)
        biases = self.alpha * self.priors.clamp_min(1e-12).log()
        guesses = (z - biases[:, :1]).argmax(2)
        targets = one_hot(torch.where(keeps_label, batch.labels, guesses), z.shape[2]).float()
        losses = [
            self.compute_network_loss(
                network, batch.inputs, strong, weak[k], targets[k], is_selected[k], biases[k]
            )
            for k, network in enumerate(run.networks)
        ]
        self.update_priors(z.softmax(2), is_selected)
        run.log_weights(batch.indices, keeps_label[0])
        run.log(selected=is_selected.float().mean())
        return losses[0] + losses[1]

    def select_samples(self, p: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """From both networks' probabilities (2, B, C), return two masks (2, B): the samples that
        keep their label, and those together with the samples that get a guessed label."""
        p_label = (p * one_hot(batch.labels, p.shape[2])).sum(2)
        keeps_label = self.has_small_loss[:, batch.indices] | (p_label > self.tau)
        if self.run.epoch < self.first_relabel_epoch:
            return keeps_label, keeps_label
        confidence, predicted = p.max(2)
        is_agreed = (predicted[0] == predicted[1]) & (confidence > self.tau).all(0)
        # Kept labels rank first, then agreed guesses by confidence, which is at most 1.
        priority = torch.where(keeps_label, 2, confidence.mean(0) * is_agreed)
        ranks = priority.argsort(dim=1, descending=True, stable=True).argsort(dim=1)
        is_within_limit = ranks < int(MAX_SELECTED_FRACTION * len(batch.labels))
        return keeps_label, keeps_label | (is_agreed & is_within_limit)

    def compute_network_loss(
        self,
        network: Network,
        inputs: Tensor,
        strong_inputs: Tensor | None,
        weak: Output,
        targets: Tensor,
        is_selected: Tensor,
        biases: Tensor,
    ) -> Tensor:
        """`weak` is the output on `inputs`, and `biases` holds α log π and α log π′."""
        auxiliary_head = network.get_submodule("auxiliary_head")
        selected_bias, unselected_bias = biases
        gamma, beta = self.compute_loss_weights()
        soft_targets = ((weak.logits.detach() - unselected_bias) / TEMPERATURE).softmax(1)

        def compute_selected_loss(output: Output, targets: Tensor, mask: Tensor) -> Tensor:
            main = compute_masked_loss(output.logits + selected_bias, targets, mask)
            auxiliary_logits = auxiliary_head(output.features) + selected_bias
            return main + compute_masked_loss(auxiliary_logits, targets, mask)

        def compute_view_loss(output: Output) -> Tensor:
            logits = auxiliary_head(output.features) + unselected_bias
            unselected_loss = compute_masked_loss(logits, soft_targets, ~is_selected)
            return compute_selected_loss(output, targets, is_selected) + beta * unselected_loss

        loss = compute_view_loss(weak)
        if strong_inputs is not None:
            loss = loss + gamma * compute_view_loss(network(strong_inputs))
        is_first_copy = torch.arange(len(inputs), device=inputs.device) < is_selected.sum()
        # Both heads share each mixed batch; the authors draw one for each head.
        for weights, coefficient in self.draw_mixing_weights(inputs):
            first, second = shuffle_selected(is_selected), shuffle_selected(is_selected)
            output = network(inputs[second].lerp(inputs[first], weights))
            mixed_targets = targets[second].lerp(targets[first], coefficient)
            loss = loss + gamma * compute_selected_loss(output, mixed_targets, is_first_copy)
        return loss

    def compute_loss_weights(self) -> tuple[float, float]:
        """Return γ, and the unselected samples' β, which rises for two ramps and is then 0."""
        ramps = self.run.epoch / (self.ramp * self.run.epochs)
        return min(ramps, 1), self.unlabelled * ramps / 2 if ramps < 2 else 0

    def draw_mixing_weights(self, inputs: Tensor) -> list[tuple[Tensor, float]]:
        """Return the weights of the first input and of its target: mixup's, then FMix's."""
        rng = self.run.data.rng
        coefficient = rng.beta(MIXUP_ALPHA, MIXUP_ALPHA)
        coefficient = max(coefficient, 1 - coefficient)
        weights = [(inputs.new_full((), coefficient), coefficient)]
        if inputs.ndim == 4:
            fraction = rng.random()
            weights.append((draw_fmix_mask(inputs, fraction), fraction))
        return weights

    def update_priors(self, p: Tensor, is_selected: Tensor) -> None:
        """Move each prior towards the mean of `p` over its group, unless the group is empty."""
        groups = torch.stack([is_selected, ~is_selected], 1).float()
        counts = groups.sum(2, keepdim=True)
        rate = min(1.0, 1 / (self.memory * self.run.steps))
        self.priors = self.priors.lerp(groups @ p / counts.clamp_min(1), rate * (counts > 0))

    def combine(self, logits: list[Tensor]) -> Tensor:
        return (logits[0] + logits[1]) / 2


def draw_fmix_mask(images: Tensor, fraction: float) -> Tensor:
    """Return a mask (H, W) of the highest `fraction` of low-pass noise (Harris et al., 2020)."""
    (height, width), device = images.shape[2:], images.device
    frequencies = torch.fft.fftfreq(height, device=device)[:, None].hypot(
        torch.fft.rfftfreq(width, device=device)
    )
    amplitudes = frequencies.clamp_min(1 / max(height, width)) ** -FMIX_DECAY_POWER
    spectrum = amplitudes * torch.randn_like(amplitudes, dtype=torch.complex64)
    noise = torch.fft.irfft2(spectrum, (height, width))
    ranks = noise.flatten().argsort(descending=True).argsort().view(height, width)
    return (ranks < round(fraction * height * width)).float()
