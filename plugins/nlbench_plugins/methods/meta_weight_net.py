from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import cross_entropy

import nlbench
from nlbench import Batch
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe

HIDDEN_WIDTH = 100
REPORTED_LOSSES = (0, 0.5, 1, 2, 4, 8)

CIFAR_SETTINGS = {
    "trusted": 1000 / 45_000,  # 1,000 samples, with the default validation split.
    "lr": 1e-3,
    "decay": 1e-4,
    "normalise": False,
    **build_cifar_recipe("step", 120, lr=0.1, milestones="80/100", batch=100),
}


class MetaWeightNet(nlbench.TrainingMethod):
    """Learns a function V from a sample's loss to its weight, such that a weighted step lowers the
    loss on a trusted subset (Shu et al., 2019)."""

    name, version = "meta-weight-net", 1
    aliases = ("mw-net",)
    privileges = ("trusted-subset",)
    tunable = {"lr": nlbench.Range(1e-4, 0.03, log=True), "normalise": (True, False)}
    presets = {"cifar10": CIFAR_SETTINGS, "cifar100": CIFAR_SETTINGS}
    lr: float = Field(1e-3, ge=0, description="V's learning rate, with Adam")
    decay: float = Field(1e-4, ge=0, description="V's weight decay")
    normalise: bool = Field(
        True, description="divide by the sum of the batch's weights, and not by the batch size"
    )

    def start(self) -> None:
        run = self.run
        self.is_untrusted = ~np.isin(np.arange(len(run.labels)), run.data.trusted.rows)
        trusted_count, untrusted_count = len(run.data.trusted.rows), int(self.is_untrusted.sum())
        if min(trusted_count, untrusted_count) < 2:
            raise nlbench.Unsupported(
                "meta-weight-net needs at least 2 trusted and 2 untrusted samples, "
                f"not {trusted_count} and {untrusted_count}"
            )
        self.weight_network = nn.Sequential(
            nn.Linear(1, HIDDEN_WIDTH), nn.ReLU(), nn.Linear(HIDDEN_WIDTH, 1), nn.Sigmoid()
        ).to(run.device)
        # It is not in `run.optimisers`, because it steps before they do.
        self.weight_optimiser = torch.optim.Adam(
            self.weight_network.parameters(), self.lr, weight_decay=self.decay
        )

    def get_epoch_batches(self) -> Iterable[Tensor]:
        return self.run.create_batches(self.is_untrusted)

    def compute_weights(self, losses: Tensor) -> Tensor:
        return self.weight_network(losses.detach()[:, None])[:, 0]

    def compute_weighted_loss(self, losses: Tensor, weights: Tensor) -> Tensor:
        divisor = weights.sum().clamp_min(1e-12) if self.normalise else len(weights)
        return (weights * losses).sum() / divisor

    def compute_meta_loss(self, losses: Tensor) -> Tensor:
        """Return the loss on a trusted batch after a virtual step, as a function of V."""
        run = self.run
        parameters = {name: w for name, w in run.network.named_parameters() if w.requires_grad}
        gradients = torch.autograd.grad(
            self.compute_weighted_loss(losses, self.compute_weights(losses)),
            list(parameters.values()),
            create_graph=True,
            materialize_grads=True,
        )
        learning_rate = run.recipe.compute_learning_rate(run.progress)
        updated = {
            name: w - learning_rate * g
            for (name, w), g in zip(parameters.items(), gradients, strict=True)
        }
        # The pass updates copies of the buffers, so batch-norm statistics exclude trusted batches.
        buffers = {name: buffer.clone() for name, buffer in run.network.named_buffers()}
        trusted = run.draw_trusted_batch()
        output = functional_call(run.network, updated | buffers, trusted.inputs)
        return cross_entropy(output.logits, trusted.labels)

    def loss(self, output: nlbench.Output, batch: Batch) -> Tensor:
        losses = cross_entropy(output.logits, batch.labels, reduction="none")
        meta_loss = self.compute_meta_loss(losses)
        meta_loss.backward(inputs=list(self.weight_network.parameters()), retain_graph=True)
        self.weight_optimiser.step()
        self.weight_optimiser.zero_grad()
        weights = self.compute_weights(losses).detach()
        self.run.log(meta_loss=meta_loss)
        self.run.log_weights(batch.indices, weights / weights.max().clamp_min(1e-12))
        return self.compute_weighted_loss(losses, weights)

    def notes(self) -> dict[str, Any]:
        weights = self.compute_weights(torch.tensor(REPORTED_LOSSES, device=self.run.device))
        return {"losses": REPORTED_LOSSES, "weights": weights.detach().cpu().tolist()}
