"""Predicts how long tasks take, by correcting the plan's estimates with measured tasks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from nlbench.store import Store
from nlbench.tasks import Task

type Group = tuple[str, ...]


class Cost(NamedTuple):
    """All that a prediction depends on. The tasks of different seeds and noises share it."""

    group: Group
    duration: float

    @classmethod
    def from_task(cls, task: Task) -> Cost:
        return cls((type(task).__name__, *task.cost_group), task.duration)

    def list_groups(self) -> Iterator[Group]:
        """The groups of similar tasks, from the narrowest to all tasks of one type."""
        return (self.group[:length] for length in range(len(self.group), 0, -1))


@dataclass
class DurationModel:
    estimated: defaultdict[Group, float] = field(default_factory=lambda: defaultdict(float))
    measured: defaultdict[Group, float] = field(default_factory=lambda: defaultdict(float))

    @classmethod
    def from_store(cls, store: Store, stored_tasks: Iterable[Task]) -> DurationModel:
        model = cls()
        for task in stored_tasks:
            model.add_measurement(task, store.read_seconds(task.key))
        return model

    def add_measurement(self, task: Task, seconds: float) -> None:
        for group in Cost.from_task(task).list_groups() if seconds else ():
            self.estimated[group] += task.duration
            self.measured[group] += seconds

    def copy(self) -> DurationModel:
        return DurationModel(self.estimated.copy(), self.measured.copy())

    def has_measurement(self, task: Task) -> bool:
        return Cost.from_task(task).group in self.measured

    def predict_seconds(self, cost: Cost) -> float:
        for group in cost.list_groups():
            if self.estimated.get(group):
                return cost.duration * self.measured[group] / self.estimated[group]
        return cost.duration


@dataclass
class RemainingTime:
    """The wall-clock time that a set of tasks still needs. Times are from one monotonic clock."""

    pending: dict[str, Task]
    """By key, including those that are running."""
    model: DurationModel
    first_started_at: float = float("inf")
    computed_seconds: float = 0

    def __post_init__(self) -> None:
        self.pending_counts = Counter(map(Cost.from_task, self.pending.values()))

    def finish_task(self, key: str, seconds: float, submitted_at: float, now: float) -> None:
        """`seconds` is 0 after a failure, and includes earlier runs if the task was resumed."""
        self.model.add_measurement(task := self.pending.pop(key), seconds)
        self.pending_counts[Cost.from_task(task)] -= 1
        seconds = min(seconds, now - submitted_at)
        self.first_started_at = min(self.first_started_at, now - seconds)
        self.computed_seconds += seconds

    def estimate_seconds(self, running: dict[str, tuple[float, float]], now: float) -> float | None:
        """`running` has each started task's start time and completed fraction, by key."""
        model, elapsed = self.model.copy(), {key: now - at for key, (at, _) in running.items()}
        for key, (_, fraction) in running.items():
            # A method that trains several times repeats its fractions, so a finished task is surer.
            if fraction and not self.model.has_measurement(self.pending[key]):
                model.add_measurement(self.pending[key], elapsed[key] / fraction)
        wall_seconds = max([now - self.first_started_at, *elapsed.values()])
        if not model.measured or not (busy := self.computed_seconds + sum(elapsed.values())):
            return None
        costs = {key: Cost.from_task(self.pending[key]) for key in running}
        waiting = self.pending_counts - Counter(costs.values())
        remaining = [(model.predict_seconds(cost), count) for cost, count in waiting.items()]
        remaining += [
            # A task that is overdue is not about to end.
            (max(model.predict_seconds(costs[key]) - spent, spent / 10), 1)
            for key, spent in elapsed.items()
        ]
        total = sum(seconds * count for seconds, count in remaining)
        # The measured concurrency counts idle workers, overheads and a cluster's real size.
        return max([total * wall_seconds / busy, *(seconds for seconds, _ in remaining)])
