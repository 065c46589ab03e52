from typing import ClassVar

from torch import Tensor

from nlbench import Batch
from nlbench_plugins.methods._two_networks import (
    COTEACHING_SETTINGS,
    SmallLossMethod,
    select_smallest,
)


class CoTeaching(SmallLossMethod):
    """Two networks each learn from the other's small-loss samples (Han et al., 2018)."""

    name, version = "coteaching", 1
    aliases: ClassVar[tuple[str, ...]] = ("co-teaching",)
    presets = {"cifar10": COTEACHING_SETTINGS, "cifar100": COTEACHING_SETTINGS}

    def step(self, batch: Batch) -> Tensor:
        _, (first, second) = self.compute_logits_and_losses(batch)
        fraction = self.compute_keep_fraction()
        scores = self.centre_losses([second, first], batch.labels)
        for_first, for_second = (select_smallest(each, fraction) for each in scores)
        self.log_selection(batch, for_first)
        # The authors' code divides by the sample count twice, which stalls SGD.
        return first[for_first].mean() + second[for_second].mean()
