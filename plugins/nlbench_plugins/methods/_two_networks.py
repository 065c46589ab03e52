"""Base classes and helpers of the methods that train two networks or select small losses."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

import nlbench
from nlbench import Batch
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe

# Shared by the code of Co-teaching, Co-teaching+ and JoCoR. Their drop rate peaks in epoch 9.
COTEACHING_SETTINGS = {
    "ramp": 9 / 200,
    "centred": False,
    **build_cifar_recipe("linear", 200, optimiser="adam", lr=1e-3, weight_decay=0, augment="none"),
}
CENTRED_DESCRIPTION = "rank each loss after subtracting the running mean loss of its label"


class TwoNetworkMethod(nlbench.TrainingMethod):
    """Two differently initialised networks on the same batches. Only the first is scored."""

    networks = 2

    def compute_logits_and_losses(self, batch: Batch) -> tuple[list[Tensor], list[Tensor]]:
        """Return each network's logits and per-sample cross-entropy."""
        logits = [network(batch.inputs).logits for network in self.run.networks]
        return logits, [cross_entropy(each, batch.labels, reduction="none") for each in logits]

    def compute_warmup_loss(self, batch: Batch, penalty: float) -> Tensor:
        """Sum cross-entropy − `penalty`·entropy over the networks."""
        logits, losses = self.compute_logits_and_losses(batch)
        loss = torch.stack(losses).sum(0).mean()
        if penalty:
            log_p = torch.stack(logits).log_softmax(2)
            loss = loss + penalty * (log_p.exp() * log_p).sum((0, 2)).mean()
        return loss


class SmallLossMethod(TwoNetworkMethod):
    privileges = ("noise-rate",)
    tunable = {"ramp": nlbench.Range(0.02, 0.5, log=True)}
    ramp: float = Field(
        0.05,
        ge=0,
        le=1,
        description="fraction of the run over which the drop rate rises to the noise rate",
    )
    drop_scale: Annotated[float, nlbench.OmittedAt(1)] = Field(
        1, ge=0, description="the final drop rate, as a multiple of the noise rate"
    )
    centred: Annotated[bool, nlbench.OmittedAt(False)] = Field(
        False, description=CENTRED_DESCRIPTION
    )

    def start(self) -> None:
        # For each label, exponentially weighted sums of the losses and of the sample counts.
        self.label_totals = torch.zeros(2, self.run.data.classes, device=self.run.device)

    def centre_losses(self, losses: list[Tensor], labels: Tensor) -> list[Tensor]:
        """Return the scores to select by. The running means span about one epoch."""
        if not self.centred:
            return losses
        run, mean_losses = self.run, torch.stack(losses).detach().mean(0)
        members = one_hot(labels, run.data.classes).float()
        batch_totals = torch.stack([mean_losses, torch.ones_like(mean_losses)]) @ members
        self.label_totals = (1 - run.epochs / run.steps) * self.label_totals + batch_totals
        loss_sums, counts = self.label_totals[:, labels]
        return [each - loss_sums / counts for each in losses]

    def log_selection(self, batch: Batch, selected: Tensor) -> None:
        """`selected` holds the indices, within the batch, of the samples that are kept."""
        mask = torch.zeros_like(batch.labels).index_fill_(0, selected, 1)
        self.run.log_weights(batch.indices, mask)

    def compute_keep_fraction(self) -> float:
        """Return 1 − drop_rate·min(epoch / ramp, 1), with a ramp of at least one epoch."""
        run = self.run
        drop_rate = min(self.drop_scale * run.data.noise_rate, 1)
        return 1 - drop_rate * min(run.epoch / max(self.ramp * run.epochs, 1), 1)


def select_smallest(losses: Tensor, fraction: float) -> Tensor:
    """Return the indices of the smallest `fraction` of `losses`, and at least one index."""
    count = max(1, int(fraction * len(losses) + 1e-9))
    return torch.topk(losses.detach(), count, largest=False, sorted=False).indices


def find_disagreements(logits: list[Tensor], has_fallback: bool = False) -> Tensor:
    """Mask the differing predictions. With `has_fallback`, an empty mask becomes a full one."""
    disagrees = logits[0].argmax(1) != logits[1].argmax(1)
    return disagrees | ~disagrees.any() if has_fallback else disagrees


def compute_masked_mean(values: Tensor, mask: Tensor, min_count: float = 1) -> Tensor:
    """Average `values` over `mask` without boolean indexing, which synchronises a GPU."""
    return (values * mask).sum() / mask.sum().float().clamp_min(min_count)
