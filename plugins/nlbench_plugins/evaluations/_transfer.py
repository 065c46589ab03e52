"""The base class of the evaluations that transfer to a second dataset."""

from dataclasses import replace

from pydantic import Field

import nlbench
from nlbench_plugins._resizing import adapt_inputs


class Transfer(nlbench.Evaluation):
    needs_network = True
    target: nlbench.DatasetSpec = Field("digits", description="the dataset to transfer to")

    def check(self, shape: tuple[int, ...], context: nlbench.Context) -> None:
        targets = context.datasets(self.target)
        if len(targets) != 1:
            raise nlbench.UsageError(f"{self.name} takes one target dataset, not '{self.target}'")
        adapt_inputs(targets[0].train.inputs[:1], convert_to_stored_shape(shape))

    def load_target(self, shape: tuple[int, ...], context: nlbench.Context) -> nlbench.Data:
        """Return the target dataset, with its inputs adapted to `shape`, (H, W, C)."""
        [data] = context.datasets(self.target)
        train, test = (
            replace(split, inputs=adapt_inputs(split.inputs, shape))
            for split in (data.train, data.test)
        )
        return replace(data, train=train, test=test)


def convert_to_stored_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Convert (C, H, W) to (H, W, C); (D,) is unchanged."""
    return (*shape[1:], shape[0])
