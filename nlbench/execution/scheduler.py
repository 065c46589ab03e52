"""Assigns tasks to workers as their dependencies finish."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Protocol

from nlbench.execution.job import Job, SerializationError
from nlbench.execution.progress import Progress
from nlbench.execution.remaining_time import Cost
from nlbench.tasks import Failure, Task

POLL_SECONDS = 0.5


class Worker(Protocol):
    """Computes one job at a time."""

    device: str
    memory_group: str
    """Workers with the same value compete for memory."""
    future: Future[Failure | None]
    """Of the last job submitted. It may stay pending after a timeout, so ask `is_done`."""

    def submit(self, job: Job) -> None: ...

    def is_done(self) -> bool: ...

    def get_result(self) -> Failure | None: ...

    def close(self) -> None:
        """End any running job and free the memory. A later `submit` starts a new process."""


@dataclass
class Scheduler:
    """A task that runs out of memory or crashes is retried once, with its device to itself."""

    tasks: Mapping[str, Task]
    """By key, dependencies first."""
    workers: list[Worker]
    """Loses a worker each time a shared GPU runs out of memory."""
    create_job: Callable[[Task, Worker], Job]
    progress: Progress
    failures: dict[str, Failure]
    """By key. It may hold earlier failures, and receives the new ones."""

    def __post_init__(self) -> None:
        self.dependencies = {
            key: [each.key for each in task.dependencies if each.key in self.tasks]
            for key, task in self.tasks.items()
        }
        self.priorities = compute_priorities(self.dependencies, self.tasks)
        # Evaluations go first, so that a run that stops has as many finished rows as possible.
        self.priorities |= {key: math.inf for key, task in self.tasks.items() if task.is_final}
        self.sorter = TopologicalSorter(self.dependencies)
        self.ready: list[tuple[float, str]] = []
        self.pending_retries: list[str] = []
        self.retried: set[str] = set()
        self.running: dict[Worker, str] = {}

    def run_tasks(self, on_poll: Callable[[], None]) -> None:
        self.sorter.prepare()
        while self.sorter.is_active():
            self.enqueue_ready_tasks()
            self.assign_tasks()
            wait([worker.future for worker in self.running], POLL_SECONDS, FIRST_COMPLETED)
            for worker in [worker for worker in self.running if worker.is_done()]:
                self.collect_result(worker)
            self.progress.refresh()
            on_poll()

    def enqueue_ready_tasks(self) -> None:
        for key in self.sorter.get_ready():
            if failed := [k for k in (key, *self.dependencies[key]) if k in self.failures]:
                self.finish_task(key, self.failures[failed[0]])
            else:
                heapq.heappush(self.ready, (-self.priorities[key], key))

    def assign_tasks(self) -> None:
        """Retries wait until no other task is ready, so that they leave no worker idle sooner."""
        for worker in (worker for worker in self.workers if worker not in self.running):
            if not (self.ready or self.pending_retries):
                return
            peers = self.find_peers(worker)
            concurrent_keys = {self.running[peer] for peer in peers if peer in self.running}
            if concurrent_keys & self.retried:
                continue
            if self.ready:
                self.start_task(heapq.heappop(self.ready)[1], worker)
            elif not concurrent_keys:
                for peer in peers:  # An idle process still holds memory.
                    peer.close()
                self.start_task(self.pending_retries.pop(), worker)

    def find_peers(self, worker: Worker) -> list[Worker]:
        group = worker.memory_group
        return [each for each in self.workers if each.memory_group == group and each is not worker]

    def start_task(self, key: str, worker: Worker) -> None:
        self.progress.report_start(key)
        try:
            worker.submit(self.create_job(self.tasks[key], worker))
        except SerializationError as error:
            context = "it cannot be sent to a worker process (--debug needs none)"
            self.finish_task(key, Failure.from_exception(error.__cause__ or error, context))
        else:
            self.running[worker] = key

    def collect_result(self, worker: Worker) -> None:
        key, failure = self.running.pop(worker), worker.get_result()
        if failure is None or not failure.is_retryable or key in self.retried:
            self.finish_task(key, failure)
            return
        if failure.cause == "device-memory" and self.find_peers(worker):
            self.workers.remove(worker)
        self.retried.add(key)
        self.pending_retries.append(key)
        self.progress.report_retry(key, failure)

    def finish_task(self, key: str, failure: Failure | None) -> None:
        if failure:
            self.failures[key] = failure
        self.progress.report_finish(key, failure)
        self.sorter.done(key)


def compute_priorities(
    dependencies: Mapping[str, list[str]], tasks: Mapping[str, Task]
) -> dict[str, float]:
    """For each task, the duration of the longest chain of tasks that starts with it.

    The first task of each kind goes before all others, so that the run soon knows what each costs.
    """
    first_keys = {Cost.from_task(task).group: key for key, task in reversed(list(tasks.items()))}
    total_duration = sum(task.duration for task in tasks.values())
    priorities: dict[str, float] = defaultdict(float)
    for key in reversed(list(dependencies)):
        if first_keys[Cost.from_task(tasks[key]).group] == key and priorities[key] < total_duration:
            priorities[key] += total_duration
        priorities[key] += tasks[key].duration
        for dependency in dependencies[key]:
            priorities[dependency] = max(priorities[dependency], priorities[key])
    return priorities
