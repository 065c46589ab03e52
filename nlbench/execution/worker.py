"""Computes one task and stores it, in a worker process or in this one."""

import faulthandler
import importlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from nlbench.errors import Unsupported, WriteError
from nlbench.execution.job import Job
from nlbench.execution.progress import ProgressWriter
from nlbench.execution.worker_checks import find_mismatch
from nlbench.tasks import Failure
from nlbench.training.checkpoints import CheckpointSeries
from nlbench.training.devices import use_device


def run_job(job: Job) -> Failure | None:
    """A plugin's exception is returned. A store that cannot be written to stops the run."""
    task, store, options = job.task, job.context.store, job.options
    if not job.debug and (mismatch := find_mismatch(job)):
        return Failure("failed", mismatch, cause="mismatch")
    checkpoints = CheckpointSeries(options.checkpoint_stem)
    progress = ProgressWriter(options.progress_file)
    try:
        torch.set_num_threads(options.threads)
        import_slow_modules()
        progress.write_fraction(0)
        with (
            start_timer(options.timeout, options.timeout_file)
            if options.timeout
            else nullcontext(),
            threadpool_limits(options.threads),
            use_device(job.context.device),
        ):
            started = time.perf_counter()
            record = task.compute(
                replace(job.context, on_progress=progress.write_fraction, checkpoints=checkpoints)
            )
            costs = {task.key: time.perf_counter() - started + checkpoints.earlier_seconds}
    except (Exception, SystemExit) as error:
        if isinstance(error, WriteError) or (job.debug and not isinstance(error, Unsupported)):
            raise
        return Failure.from_exception(error)
    for dependency in task.dependencies:
        costs |= store.read_info(dependency.key).get("costs", {})
    store.write(task.key, replace(record, info={**record.info, "costs": costs}))
    checkpoints.delete_files()
    return None


@contextmanager
def start_timer(timeout: float, output_file: Path) -> Iterator[None]:
    """Write the stack trace to `output_file` after `timeout` seconds, even if the GIL is held."""
    with output_file.open("w") as file:
        faulthandler.dump_traceback_later(timeout, file=file)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()


@cache
def import_slow_modules() -> None:
    """Import these now, so that their import does not count in the first method's seconds."""
    importlib.import_module("sklearn.metrics")
    torch.optim.SGD([torch.zeros(1)]).step()
