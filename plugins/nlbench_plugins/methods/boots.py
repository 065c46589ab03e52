from typing import Literal

from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

import nlbench
from nlbench import Batch, Output

PAPER_BETA = {"soft": 0.95, "hard": 0.8}


class Bootstrapping(nlbench.TrainingMethod):
    """Mixes each label with the network's own prediction (Reed et al., 2014)."""

    name, version = "boots", 1
    aliases = ("bootstrap", "bootstrapping")
    tunable = {"mode": ("soft", "hard"), "beta": nlbench.Range(0.2, 0.95)}
    mode: Literal["soft", "hard"] = Field("hard", description="mix with p, or with its argmax")
    beta: float | None = Field(
        None, ge=0, le=1, description="the label's weight; by default 0.95 soft, 0.8 hard"
    )

    def loss(self, output: Output, batch: Batch) -> Tensor:
        beta = PAPER_BETA[self.mode] if self.beta is None else self.beta
        return compute_bootstrap_loss(output.logits, batch.labels, beta, self.mode)


def compute_bootstrap_loss(logits: Tensor, labels: Tensor, beta: float, mode: str) -> Tensor:
    # The soft target is not detached, since its term's gradient would then be zero.
    prediction = logits.softmax(1) if mode == "soft" else logits.argmax(1)
    return beta * cross_entropy(logits, labels) + (1 - beta) * cross_entropy(logits, prediction)
