from pydantic import Field
from torch import Tensor

import nlbench
from nlbench import Batch
from nlbench_plugins.methods._two_networks import (
    TwoNetworkMethod,
    compute_masked_mean,
    find_disagreements,
)


class Decoupling(TwoNetworkMethod):
    """Two networks learn only where they disagree (Malach and Shalev-Shwartz, 2017)."""

    name, version = "decoupling", 2
    tunable = {"warmup": nlbench.Range(0.01, 0.4, log=True)}
    warmup: float = Field(
        0.1, ge=0, le=1, description="fraction of the run that trains on all samples"
    )
    fallback: float = Field(
        0.5,
        ge=0,
        le=1,
        description="fraction of the run in which a batch with no disagreement is used whole",
    )

    def step(self, batch: Batch) -> Tensor:
        logits, (first, second) = self.compute_logits_and_losses(batch)
        if self.run.progress < self.warmup:
            return (first + second).mean()
        disagrees = find_disagreements(logits, has_fallback=self.run.progress < self.fallback)
        self.run.log(disagreement=disagrees.float().mean())
        self.run.log_weights(batch.indices, disagrees)
        # With no disagreement the gradient is 0. Testing for that would synchronise a GPU.
        return compute_masked_mean(first + second, disagrees, min_count=0.1 * len(disagrees))
