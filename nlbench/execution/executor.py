"""The workers of one command, from their start to their end."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial

import torch

from nlbench.execution.cluster import Cluster, ClusterWorker
from nlbench.execution.forecast import forecast_encoding
from nlbench.execution.inline_worker import InlineWorker
from nlbench.execution.job import Job, JobOptions, PluginFile
from nlbench.execution.machine import Machine
from nlbench.execution.process_worker import ProcessWorker
from nlbench.execution.progress import Progress
from nlbench.execution.remaining_time import DurationModel
from nlbench.execution.scheduler import Scheduler, Worker
from nlbench.files import get_data_directory
from nlbench.inputs.suite import Suite
from nlbench.store import Environment, Store
from nlbench.tasks import Failure, Task, TaskContext, list_upstream_tasks

DEFAULT_CLUSTER_JOBS = 500


@dataclass
class Executor:
    """Computes tasks into the store. A worker process starts when the first task needs it."""

    suite: Suite
    store: Store
    machine: Machine
    environment: Environment
    workers: list[Worker]
    cluster: Cluster | None
    failures: dict[str, Failure] = field(default_factory=dict)
    """By task key."""
    uncacheable_tasks: list[Task] = field(default_factory=list)

    def create_task_context(self, device: str) -> TaskContext:
        return TaskContext(self.store, get_data_directory(), torch.device(device))

    def list_pending_tasks(self, targets: Iterable[Task]) -> list[Task]:
        return list_upstream_tasks(targets, lambda task: self.store.has_entry(task.key))

    def execute(
        self, targets: Sequence[Task], on_workers_lost: Callable[[], object] = tuple
    ) -> None:
        """Compute what the store lacks of the targets, and add what fails to `failures`."""
        tasks, all_tasks = self.list_pending_tasks(targets), list_upstream_tasks(targets)
        self.uncacheable_tasks += [task for task in tasks if task.is_uncacheable]
        durations = DurationModel.from_store(self.store, all_tasks if tasks else ())
        if not self.cluster:
            run_tasks = partial(self.run_tasks, durations=DurationModel())
            forecast_encoding(tasks, self.store, run_tasks, len(self.workers))
        new_count = sum(bool(task.title) for task in tasks)
        reused_count = sum(bool(task.title) for task in all_tasks) - new_count
        print(f"{new_count} to train or fit, {reused_count} reused from the store", file=sys.stderr)
        self.run_tasks(tasks, durations, on_workers_lost)

    def run_tasks(
        self,
        tasks: list[Task],
        durations: DurationModel,
        on_workers_lost: Callable[[], object] = tuple,
    ) -> None:
        suite, tasks_by_key = self.suite, {task.key: task for task in tasks}
        files = [PluginFile(path.resolve()) for path in suite.plugin]
        timeout = None if suite.debug else suite.timeout

        def create_job(task: Task, worker: Worker) -> Job:
            stem = None if task.is_uncacheable else self.store.get_checkpoint_stem(task.key)
            options = JobOptions(suite.threads, timeout, progress.get_progress_file(task.key), stem)
            context = self.create_task_context(worker.device)
            return Job(files, task, context, self.environment, options, suite.debug)

        def poll_cluster() -> None:
            if self.cluster and self.cluster.has_lost_workers():
                on_workers_lost()
                progress.console.print(
                    "The Dask cluster has no workers left; waiting for one. To stop, press Ctrl-C: "
                    "the same command resumes the run."
                )

        with (
            self.store.create_progress_directory() as directory,
            (progress := Progress(tasks_by_key, directory, self.store, durations)).bar,
        ):
            scheduler = Scheduler(tasks_by_key, self.workers, create_job, progress, self.failures)
            scheduler.run_tasks(poll_cluster)

    def delete_uncacheable_entries(self) -> None:
        for task in self.uncacheable_tasks:
            self.store.get_path(task.key).unlink(missing_ok=True)


@contextmanager
def open_executor(suite: Suite, store: Store) -> Iterator[Executor]:
    with ExitStack() as stack:
        cluster, workers = None, list[Worker]()
        if suite.scheduler and not suite.debug:
            cluster = stack.enter_context(closing(Cluster(suite.scheduler)))
            machine = cluster.probe_machine(suite.device, suite.precision)
            count = suite.jobs or DEFAULT_CLUSTER_JOBS
            workers += [ClusterWorker(cluster, machine.devices[0]) for _ in range(count)]
        else:
            machine = Machine.probe(suite.device, suite.precision)
            count = 1 if suite.debug else suite.jobs or machine.count_default_workers(suite.threads)
            worker_type, devices = InlineWorker if suite.debug else ProcessWorker, machine.devices
            workers += [worker_type(devices[index % len(devices)]) for index in range(count)]
        environment = Environment.from_settings(
            machine.devices[0], suite.threads, machine.bfloat16, suite.precision == "auto"
        )
        executor = Executor(suite, store, machine, environment, workers, cluster)
        stack.callback(executor.delete_uncacheable_entries)
        for worker in workers:
            stack.callback(worker.close)
        yield executor
