import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

import nlbench
from nlbench import Batch
from nlbench_plugins.methods._two_networks import (
    COTEACHING_SETTINGS,
    compute_masked_mean,
    find_disagreements,
)
from nlbench_plugins.methods.coteaching import CoTeaching

PUBLISHED_SETTINGS = COTEACHING_SETTINGS | {"double_softmax": True, "fallback": 0, "min_divisor": 0}


class CoTeachingPlus(CoTeaching):
    """Co-teaching among the samples on which the two networks disagree (Yu et al., 2019)."""

    name, version = "coteaching-plus", 2
    aliases = ("coteaching+", "co-teaching+", "co-teaching-plus")
    tunable = {**CoTeaching.tunable, "warmup": nlbench.Range(0.02, 0.5, log=True)}
    presets = {
        "cifar10": PUBLISHED_SETTINGS | {"warmup": 20 / 200},
        "cifar100": PUBLISHED_SETTINGS | {"warmup": 5 / 200},
    }
    warmup: float = Field(0.1, ge=0, le=1, description="fraction of the run with plain co-teaching")
    fallback: float = Field(
        0.5,
        ge=0,
        le=1,
        description="fraction of the run in which a batch with no disagreement is used whole",
    )
    min_divisor: float = Field(
        0.1,
        ge=0,
        le=1,
        description="lower bound on the divisor of the summed loss, as a fraction of the batch",
    )
    double_softmax: bool = Field(
        False,
        description="after the warm-up, use probabilities as logits, as the authors' code does",
    )

    def step(self, batch: Batch) -> Tensor:
        run = self.run
        if run.progress < self.warmup:
            return super().step(batch)
        logits = [network(batch.inputs).logits for network in run.networks]
        disagrees = find_disagreements(logits, has_fallback=run.progress < self.fallback)
        if self.double_softmax:
            logits = [each.softmax(1) for each in logits]
        first, second = (cross_entropy(each, batch.labels, reduction="none") for each in logits)
        fraction, min_count = self.compute_keep_fraction(), max(1, self.min_divisor * len(first))
        scores = self.centre_losses([second, first], batch.labels)
        masks = [select_smallest_within(each, disagrees, fraction) for each in scores]
        run.log_weights(batch.indices, masks[0])
        first_loss = compute_masked_mean(first, masks[0], min_count)
        return first_loss + compute_masked_mean(second, masks[1], min_count)


def select_smallest_within(losses: Tensor, mask: Tensor, fraction: float) -> Tensor:
    """Mask the smallest `fraction` of the losses in `mask`, or all of `mask` if that is none."""
    ranks = losses.detach().masked_fill(~mask, torch.inf).argsort().argsort()
    count = (mask.sum() * fraction + 1e-4).floor()
    return mask & ((ranks < count) | (count == 0))
