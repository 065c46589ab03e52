"""Progress on standard error: a bar in a terminal, a line for each training in a log."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

import rich.progress
from rich.console import Console

from nlbench.execution.remaining_time import DurationModel, RemainingTime
from nlbench.store import Store
from nlbench.tasks import Failure, Task

STALL_SECONDS = 300
WRITE_INTERVAL_SECONDS = 0.5


class ProgressWriter:
    """The worker's side: writes the completed fraction of its task to a file."""

    def __init__(self, path: Path) -> None:
        self.path, self.next_write_at = path, 0.0

    def write_fraction(self, fraction: float) -> None:
        if (now := time.monotonic()) >= self.next_write_at:
            self.next_write_at = now + WRITE_INTERVAL_SECONDS
            with suppress(OSError):
                self.path.write_text(str(fraction))


@dataclass
class RunningTask:
    fraction: float | None = None
    """None until a worker starts the task, which on a cluster may be much later."""
    submitted_at: float = field(default_factory=time.monotonic)
    started_at: float = 0
    changed_at: float = 0
    stall_warning_count: int = 0


class Progress:
    def __init__(
        self, tasks: Mapping[str, Task], directory: Path, store: Store, model: DurationModel
    ) -> None:
        self.titles = {key: task.title for key, task in tasks.items() if task.title}
        self.directory, self.store, self.finished_count = directory, store, 0
        self.remaining_time = RemainingTime(dict(tasks), model)
        self.remaining_seconds: float | None = None
        self.running: dict[str, RunningTask] = {}
        self.started_at = self.polled_at = time.monotonic()
        self.console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self.is_live = self.console.is_terminal or self.console.is_jupyter
        self.bar = rich.progress.Progress(
            rich.progress.BarColumn(bar_width=20),
            rich.progress.TextColumn("{task.description}", markup=False),
            console=self.console,
            transient=True,
            disable=not self.is_live,
        )
        self.line = self.bar.add_task("starting", total=1)

    def get_progress_file(self, key: str) -> Path:
        """Where a running task writes the fraction of it that is done."""
        return self.directory / key.replace("/", "-")

    def get_title(self, key: str) -> str:
        return self.titles.get(key, f"a task ({key.partition('/')[0]})")

    def report_start(self, key: str) -> None:
        self.get_progress_file(key).unlink(missing_ok=True)
        self.running[key] = RunningTask()

    def report_retry(self, key: str, failure: Failure) -> None:
        del self.running[key]
        self.console.print(f"{self.get_title(key)} will be retried alone: {failure.reason}")

    def report_finish(self, key: str, failure: Failure | None) -> None:
        was_running = self.running.pop(key, None)
        seconds = 0 if failure else self.store.read_seconds(key)
        submitted_at = (was_running or RunningTask()).submitted_at
        self.remaining_time.finish_task(key, seconds, submitted_at, time.monotonic())
        self.finished_count += key in self.titles
        if failure and was_running and (failure.status == "failed" or key in self.titles):
            self.console.print(f"{self.get_title(key)} {failure.status}: {failure.reason}")
        elif key in self.titles and not (self.is_live or failure):
            self.update_estimate()
            self.console.print(f"{self.format_status()}: finished {self.titles[key]}")

    def update_estimate(self) -> None:
        started = {
            key: (task.started_at, task.fraction)
            for key, task in self.running.items()
            if task.fraction is not None
        }
        self.remaining_seconds = self.remaining_time.estimate_seconds(started, time.monotonic())

    def compute_fraction(self) -> float:
        elapsed = time.monotonic() - self.started_at
        return elapsed / (elapsed + self.remaining_seconds) if self.remaining_seconds else 0

    def format_status(self) -> str:
        count = f"{self.finished_count}/{len(self.titles)}"
        if not self.remaining_seconds:
            return count
        return f"{count}, {timedelta(seconds=math.ceil(self.remaining_seconds))} left"

    def poll_task(self, key: str, task: RunningTask) -> None:
        """Read the task's fraction. Warn of a stall, at intervals that double."""
        with suppress(OSError, ValueError):
            if (fraction := float(self.get_progress_file(key).read_text())) != task.fraction:
                task.started_at = task.started_at or self.polled_at
                task.fraction, task.changed_at = fraction, self.polled_at
        seconds = self.polled_at - task.changed_at
        if task.fraction is not None and seconds >= STALL_SECONDS * 2**task.stall_warning_count:
            task.stall_warning_count += 1
            self.console.print(
                f"{self.get_title(key)} has reported no progress for "
                f"{timedelta(seconds=round(seconds))}; --timeout SECONDS ends such a task"
            )

    def refresh(self) -> None:
        if time.monotonic() - self.polled_at >= WRITE_INTERVAL_SECONDS:
            self.polled_at = time.monotonic()
            for key, task in self.running.items():
                self.poll_task(key, task)
            if self.is_live:
                self.update_estimate()
        if self.is_live:
            title = next((self.titles[key] for key in self.running if key in self.titles), "")
            self.bar.update(
                self.line,
                completed=self.compute_fraction(),
                description=f"{self.format_status()} {title}",
            )
