from torch import Tensor

from nlbench import Batch, Output
from nlbench_plugins.methods._correction import (
    PUBLISHED_PRESETS,
    LossCorrection,
    compute_forward_loss,
)


class Forward(LossCorrection):
    """Applies the transition matrix to the prediction before the loss (Patrini et al., 2017)."""

    name, version = "forward", 1
    presets = PUBLISHED_PRESETS

    def start(self) -> None:
        self.transition_tensor = self.convert_to_tensor(self.transition)

    def loss(self, output: Output, batch: Batch) -> Tensor:
        return compute_forward_loss(output.logits, batch.labels, self.transition_tensor)
