"""A row of results.csv that is yet to be computed, with everything that it comes from."""

from dataclasses import dataclass

from nlbench.api import Evaluation
from nlbench.inputs.cache import Input
from nlbench.inputs.cells import Cell
from nlbench.registry.pipeline import Pipeline
from nlbench.results.columns import ResultRow
from nlbench.tasks import Failure, Fit, Task, Train


@dataclass(frozen=True)
class Trial:
    """One choice of a method's parameters."""

    pipeline: Pipeline
    network: Train | None
    fit: Train | Fit
    scored: Train | Fit
    """The fit itself, or its network for an evaluation that needs only that."""
    scoring: tuple[Task, ...]


@dataclass(frozen=True)
class PlannedRow:
    cell: Cell
    evaluation: Evaluation
    columns: ResultRow
    """The columns that are known before any task runs."""
    labeller: Task | None = None
    """The task that computes the labels, if the noise generator trains a network."""
    labels: Input | None = None
    trials: tuple[Trial, ...] = ()
    chosen_index: int | None = 0
    """None until tuning has chosen among the trials."""
    failure: Failure | None = None
    """Why planning created no tasks."""

    @property
    def trial(self) -> Trial:
        return self.trials[self.chosen_index or 0]

    @property
    def tasks(self) -> list[Task]:
        """What can be computed now. Only the chosen trial is ever scored on the test labels."""
        if self.failure:
            return []
        if self.chosen_index is None:
            return [trial.fit for trial in self.trials]
        return [self.trial.scored, *self.trial.scoring]
