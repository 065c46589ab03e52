from typing import Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import kl_div

import nlbench
from nlbench import Batch, Output
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe
from nlbench_plugins.methods.sop import (
    CIFAR10_PARAMETERS,
    CIFAR100_PARAMETERS,
    SparseOverParameterization,
    compute_noisy_posterior,
)

CIFAR10_SETTINGS = {"consistency": 0.9, "balance": 0.1, "prior": "uniform"} | build_cifar_recipe(
    "cosine", 300, min_lr=2e-4
)
CIFAR100_SETTINGS = CIFAR10_SETTINGS | {"recipe.weight_decay": 1e-3}


class SparseOverParameterizationPlus(SparseOverParameterization):
    """SOP with a consistency loss between a weak and a strong view, and a class-balance loss
    (Liu et al., 2022)."""

    name, version = "sop-plus", 1
    tunable = SparseOverParameterization.tunable | {"consistency": nlbench.Range(0.1, 3, log=True)}
    # `cifar10` is from the reproduction by Hudovernik et al. (2026); the others are the authors'.
    presets = {
        "cifar10": CIFAR10_PARAMETERS | CIFAR10_SETTINGS,
        "cifar100": CIFAR100_PARAMETERS | CIFAR100_SETTINGS,
        "cifar100-asymmetric": CIFAR100_PARAMETERS | {"lr_u": 0.1, "lr_v": 100} | CIFAR100_SETTINGS,
    }
    noise_specific_presets = ("cifar100-asymmetric",)
    consistency: float = Field(0.9, ge=0, description="the weight of KL(p_weak ‖ p_strong)")
    balance: float = Field(0.1, ge=0, description="the weight of the class-balance loss")
    prior: Literal["observed", "uniform"] = Field(
        "observed", description="the class frequencies that the class-balance loss expects"
    )
    strong: nlbench.AugmentationSpec = Field("randaugment", description="the strong view of images")

    def step(self, batch: Batch) -> Tensor:
        if batch.inputs.ndim != 4 or not self.consistency:
            return super().step(batch)
        strong_inputs = self.run.batch(batch.indices, view="strong").inputs
        logits, features = self.run.network(torch.cat([batch.inputs, strong_inputs]))
        weak, strong = logits.chunk(2)
        divergence = kl_div(strong.log_softmax(1), weak.detach().softmax(1), reduction="batchmean")
        return self.loss(Output(weak, features[: len(weak)]), batch) + self.consistency * divergence

    def loss(self, output: Output, batch: Batch) -> Tensor:
        loss = super().loss(output, batch)
        mean_posterior = compute_noisy_posterior(output.logits, batch.labels, *self.leaves).mean(0)
        prior = self.label_frequencies if self.prior == "observed" else 1 / len(mean_posterior)
        return loss - self.balance * (prior * mean_posterior.log()).sum()
