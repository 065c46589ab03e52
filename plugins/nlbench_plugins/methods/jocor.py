from pydantic import Field
from torch import Tensor

import nlbench
from nlbench import Batch
from nlbench_plugins.methods._two_networks import (
    CENTRED_DESCRIPTION,
    COTEACHING_SETTINGS,
    SmallLossMethod,
    select_smallest,
)


class JoCoR(SmallLossMethod):
    """Two networks learn together where their loss, with a term for agreement, is small
    (Wei et al., 2020)."""

    name, version = "jocor", 2
    tunable = {**SmallLossMethod.tunable, "agreement": nlbench.Range(0.05, 0.95)}
    presets = {
        "cifar10": COTEACHING_SETTINGS | {"agreement": 0.9},
        "cifar10-uniform-80": COTEACHING_SETTINGS | {"agreement": 0.65},
        "cifar100": COTEACHING_SETTINGS | {"agreement": 0.85},
        # The authors halve the nominal rate. On CIFAR-10 that is already the realised rate.
        "cifar100-asymmetric": COTEACHING_SETTINGS | {"agreement": 0.85, "drop_scale": 0.5},
    }
    noise_specific_presets = ("cifar10-uniform-80", "cifar100-asymmetric")
    agreement: float = Field(0.5, ge=0, lt=1, description="λ, the weight of the symmetric KL term")
    centred: bool = Field(True, description=CENTRED_DESCRIPTION)

    def step(self, batch: Batch) -> Tensor:
        logits, (first, second) = self.compute_logits_and_losses(batch)
        log_p, log_q = (each.log_softmax(1) for each in logits)
        divergence = ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(1)
        losses = (1 - self.agreement) * (first + second) + self.agreement * divergence
        [scores] = self.centre_losses([losses], batch.labels)
        selected = select_smallest(scores, self.compute_keep_fraction())
        self.log_selection(batch, selected)
        return losses[selected].mean()
