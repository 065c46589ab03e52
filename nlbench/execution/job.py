"""A task with the settings that a worker needs to compute it. Importing this loads no PyTorch."""

import pickle
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from nlbench.store.serialization import serialize_object
lazy from nlbench.execution import worker
lazy from nlbench.registry.discovery import load_file
lazy from nlbench.store import Environment
lazy from nlbench.tasks import Failure, Task, TaskContext


@dataclass(frozen=True)
class PluginFile:
    """Loads its file in the worker that deserializes it."""

    path: Path

    def __reduce__(self) -> tuple[Any, ...]:
        return load_plugin_file, (self.path,)


@cache
def load_plugin_file(path: Path) -> PluginFile:
    load_file(path)
    return PluginFile(path)


@dataclass(frozen=True)
class JobOptions:
    """The settings that a process supervising the worker reads too."""

    threads: int
    timeout: float | None
    progress_file: Path
    checkpoint_stem: Path | None
    """None for a task that is never resumed."""

    @property
    def timeout_file(self) -> Path:
        """Empty until `timeout` expires; then it holds the worker's stack trace."""
        return self.progress_file.with_suffix(".timeout")


@dataclass(frozen=True)
class Job:
    plugin_files: list[PluginFile]
    """First, so that they are loaded before the task that refers to their classes."""
    task: Task
    context: TaskContext
    environment: Environment
    options: JobOptions
    debug: bool

    def serialize(self) -> SerializedJob:
        try:
            return SerializedJob(serialize_object(self), self.options)
        except Exception as error:
            raise SerializationError from error


class SerializationError(Exception):
    """A job cannot be pickled. `__cause__` is the reason."""


@dataclass(frozen=True)
class SerializedJob:
    """Only the process that computes a job deserializes it, so no other imports its plugins."""

    payload: bytes
    options: JobOptions

    def run(self) -> Failure | None:
        try:
            job = pickle.loads(self.payload)
        except Exception as error:
            return Failure.from_exception(error, "a worker process cannot load it", "mismatch")
        return worker.run_job(job)
