import numpy as np
from pydantic import Field
from torch import Tensor

import nlbench
from nlbench import Batch, Output
from nlbench_plugins.methods._correction import PUBLISHED_PRESETS, LossCorrection

MAX_CONDITION_NUMBER = 1e8


class Backward(LossCorrection):
    """Weights each class's loss by the inverse transition matrix (Patrini et al., 2017)."""

    name, version = "backward", 1
    tunable = {"floor": nlbench.Range(1e-7, 0.03, log=True)}
    presets = {name: preset | {"floor": 1e-7} for name, preset in PUBLISHED_PRESETS.items()}
    floor: float | None = Field(
        None, gt=0, lt=1, description="added to p to bound the negative loss; by default 0.1/C"
    )

    def check(self, setting: nlbench.Setting) -> None:
        if setting.transition is not None:
            invert_transition(setting.transition)

    def start(self) -> None:
        self.inverse = self.convert_to_tensor(invert_transition(self.transition))

    def loss(self, output: Output, batch: Batch) -> Tensor:
        # Clamping would give zero gradient to a class whose probability is below `floor`.
        floor = self.floor or 0.1 / len(self.inverse)
        log_p = (output.logits.softmax(1) + floor).log()
        return -(self.inverse[batch.labels] * log_p).sum(1).mean()


def invert_transition(transition: np.ndarray) -> np.ndarray:
    if np.linalg.cond(transition) > MAX_CONDITION_NUMBER:
        raise nlbench.Unsupported(
            "backward inverts the transition matrix, and this one is singular"
        )
    return np.linalg.inv(transition)
