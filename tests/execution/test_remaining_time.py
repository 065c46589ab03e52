"""The estimate of the time left, on simulated runs whose true durations are known."""

import heapq
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import nlbench
from nlbench.execution.remaining_time import Cost, DurationModel, RemainingTime
from nlbench.execution.scheduler import compute_priorities
from nlbench.store import Store
from nlbench.tasks import Task
from tests.helpers import QUICK, quick


@dataclass(frozen=True, eq=False)
class SimulatedTask(Task):
    index: int
    seconds: float

    def compute(self, context): ...


def create_task(index, seconds, group=("mlp", "ce"), duration=1):
    return SimulatedTask(index, seconds, cost_group=group, duration=duration)


def simulate_run(tasks, worker_count):
    """The time and the estimate after each task. The order is the scheduler's."""
    by_key = {task.key: task for task in tasks}
    priorities = compute_priorities({key: [] for key in by_key}, by_key)
    queue, remaining = sorted(by_key, key=priorities.get), RemainingTime(by_key, DurationModel())
    now, running, estimates = 0, [], []
    while queue or running:
        while queue and len(running) < worker_count:
            key = queue.pop()
            heapq.heappush(running, (now + by_key[key].seconds, now, key))
        now, started_at, key = heapq.heappop(running)
        remaining.finish_task(key, now - started_at, started_at, now)
        fractions = {key: (start, (now - start) / (end - start)) for end, start, key in running}
        estimates.append((now, remaining.estimate_seconds(fractions, now)))
    return estimates


@pytest.mark.parametrize("worker_count", [1, 2, 8])
def test_the_estimate_is_within_a_third_after_a_tenth_of_the_run(worker_count):
    """The plan's estimates are wrong by a factor of up to 50, which depends on the method."""
    rng = np.random.default_rng(0)
    methods = [(f"m{i}", rng.integers(1, 3), rng.choice([1, 2, 5, 50])) for i in range(12)]
    tasks = [
        create_task(index, duration * factor * rng.uniform(0.8, 1.2), ("mlp", name), duration)
        for index, (name, duration, factor) in enumerate(methods * 30)
    ]
    *estimates, (total, last_estimate) = simulate_run(tasks, worker_count)
    assert last_estimate == 0
    assert min(estimate for _, estimate in estimates) > 0
    for now, estimate in estimates:
        if 0.1 <= now / total <= 0.9:
            assert estimate == pytest.approx(total - now, rel=1 / 3)


def test_an_unmeasured_task_is_predicted_by_the_most_similar_ones():
    model = DurationModel()
    model.add_measurement(create_task(0, 0, ("mlp", "ce")), 2)
    model.add_measurement(create_task(0, 0, ("mlp", "gce")), 4)
    model.add_measurement(create_task(0, 0, ("lenet", "ce")), 9)
    groups = [("mlp", "ce"), ("mlp", "elr"), ("resnet18", "ce")]
    costs = [Cost.from_task(create_task(0, 0, each, 10)) for each in groups]
    assert list(map(model.predict_seconds, costs)) == [20, 30, 50]


def test_a_task_that_repeats_its_fractions_is_not_about_to_end():
    task = create_task(0, 0)
    remaining = RemainingTime({task.key: task}, DurationModel())
    assert remaining.estimate_seconds({task.key: (0, 0)}, 30) is None
    assert remaining.estimate_seconds({task.key: (0, 0.25)}, 30) == 90
    assert remaining.estimate_seconds({task.key: (0, 1)}, 30) == 3


def test_a_dry_run_predicts_more_seeds_from_those_in_the_store():
    quick(methods="ce")
    [entry] = Path("store/evaluate").iterdir()
    seconds = sum(Store(Path("store")).read_info(f"evaluate/{entry.stem}")["costs"].values())
    assert nlbench.dry_run(**QUICK, methods="ce").seconds == 0
    preview = nlbench.dry_run(**QUICK | {"seeds": 11}, methods="ce")
    assert preview.seconds == pytest.approx(10 * seconds)
