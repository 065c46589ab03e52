import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import nll_loss, one_hot

import nlbench
from nlbench import Batch, Output
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe

PAPER_EPOCHS, PAPER_BATCH_SIZE, PAPER_CLASSES = 300, 128, 10
MIN_PROBABILITY = 1e-4

# The authors use the same values in SOP and SOP+.
CIFAR10_PARAMETERS = {"lr_u": 10, "lr_v": 10, "initial": 1e-8}
CIFAR100_PARAMETERS = CIFAR10_PARAMETERS | {"lr_u": 1}


class SparseOverParameterization(nlbench.TrainingMethod):
    """Gives each sample parameters of its own that absorb a wrong label (Liu et al., 2022)."""

    name, version = "sop", 2
    tunable = {"lr_u": nlbench.Range(0.3, 300, log=True), "initial": nlbench.Range(1e-8, 0.1, True)}
    # The authors' repository has no recipe for SOP. These are the reproduction's by Hudovernik
    # et al. (2026).
    presets = {
        "cifar10": CIFAR10_PARAMETERS | build_cifar_recipe("step", 120, milestones="40/80"),
        "cifar100": CIFAR100_PARAMETERS | build_cifar_recipe("step", 150, milestones="40/80"),
    }
    presets["cifar100-asymmetric"] = presets["cifar100"] | {"lr_u": 0.1, "lr_v": 100}
    noise_specific_presets = ("cifar100-asymmetric",)
    lr_u: float | None = Field(
        None,
        ge=0,
        description="u's learning rate; by default 3·s·min(1, 10/C), with s as for lr_v",
    )
    lr_v: float | None = Field(
        None,
        ge=0,
        description="v's learning rate; by default 10·s, where "
        "s = (300/epochs)·(batch/128)·min(1, C·the label's frequency)",
    )
    initial: float = Field(1e-3, ge=0, description="standard deviation of u and v at the start")

    def start(self) -> None:
        run, sample_count = self.run, len(self.run.labels)
        self.u = self.initial * torch.randn(sample_count, 1, device=run.device)
        self.v = self.initial * torch.randn(sample_count, run.data.classes, device=run.device)
        self.label_frequencies = run.labels.bincount(minlength=run.data.classes) / sample_count

    def loss(self, output: Output, batch: Batch) -> Tensor:
        # Only the batch's rows are leaves: a gradient for all of v would cost more than the step.
        self.batch_indices = indices = batch.indices
        self.leaves = self.u[indices].requires_grad_(), self.v[indices].requires_grad_()
        return compute_sparse_noise_loss(output.logits, batch.labels, *self.leaves)

    def after_step(self) -> None:
        learning_rates = self.compute_learning_rates(self.run.labels[self.batch_indices])
        for variable, leaf, lr in zip((self.u, self.v), self.leaves, learning_rates, strict=True):
            assert leaf.grad is not None
            variable[self.batch_indices] -= lr * leaf.grad

    def compute_learning_rates(self, labels: Tensor) -> tuple[Tensor | float, Tensor | float]:
        """Return the rates of u and v for a batch: the given value, or a column (B, 1)."""
        class_count = self.run.data.classes
        # u and v grow by a factor in each epoch, so fewer epochs need a larger factor.
        run_scale = PAPER_EPOCHS / self.run.epochs * len(labels) / PAPER_BATCH_SIZE
        # A network learns a rare class late, by when u and v would have absorbed its labels.
        scale = run_scale * (class_count * self.label_frequencies[labels, None]).clamp_max(1)
        # u's gradient starts near C·u. With many classes it would absorb every label at once.
        return (
            3 * scale * min(1, PAPER_CLASSES / class_count) if self.lr_u is None else self.lr_u,
            10 * scale if self.lr_v is None else self.lr_v,
        )


def compute_noise_terms(label: Tensor, u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    """Return the probability that u adds to the one-hot `label`, and that v removes elsewhere."""
    return (u**2 * label).clamp(0, 1), (v**2 * (1 - label)).clamp(0, 1)


def compute_noisy_posterior(logits: Tensor, labels: Tensor, u: Tensor, v: Tensor) -> Tensor:
    """Return p + u² − v², normalised. It gives v no gradient."""
    added, removed = compute_noise_terms(one_hot(labels, logits.shape[1]), u, v.detach())
    posterior = (logits.softmax(1) + added - removed).clamp_min(MIN_PROBABILITY)
    return (posterior / posterior.sum(1, keepdim=True)).clamp_min(MIN_PROBABILITY)


def compute_sparse_noise_loss(logits: Tensor, labels: Tensor, u: Tensor, v: Tensor) -> Tensor:
    label, predicted = (one_hot(each, logits.shape[1]) for each in (labels, logits.argmax(1)))
    added, removed = compute_noise_terms(label, u, v)
    residual = (predicted + added - removed - label).square().sum(1).mean()
    return nll_loss(compute_noisy_posterior(logits, labels, u, v).log(), labels) + residual
