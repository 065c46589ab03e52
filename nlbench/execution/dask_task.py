"""Runs on a Dask worker, and computes each job in a child process.

The child can be killed and replaced after a timeout or a CUDA error, and the datasets that it maps
do not count towards the Dask worker's memory limit.
"""

import multiprocessing
import threading
from concurrent.futures import wait

from distributed import Reschedule, get_worker
from distributed.core import Status

from nlbench.errors import ClusterError
from nlbench.execution.job import JobOptions, SerializedJob
from nlbench.execution.process_worker import ProcessWorker
from nlbench.tasks import Failure

MAX_ATTEMPTS_WITHOUT_PROGRESS = 4
POLL_SECONDS = 0.5

# One job at a time, however many threads the Dask worker has.
lock = threading.Lock()
# By run: a new run gets a new process, which imports the plugins as they are now.
processes: dict[str, ProcessWorker] = {}


def run_job(job: SerializedJob, run_id: str, device: str) -> Failure | None:
    dask_worker, progress_directory = get_worker(), job.options.progress_file.parent
    with lock:
        if not progress_directory.is_dir():
            raise ClusterError(
                f"the Dask worker {dask_worker.address} cannot see the store "
                f"{progress_directory.parent}; set NLBENCH_CACHE to a shared directory"
            )
        if record_attempt(job.options) > MAX_ATTEMPTS_WITHOUT_PROGRESS:
            reason = f"{MAX_ATTEMPTS_WITHOUT_PROGRESS} Dask workers in a row ended while running it"
            return Failure("failed", f"{reason}, before it saved a checkpoint")
        if run_id not in processes:
            while processes:
                processes.popitem()[1].close()
            multiprocessing.current_process().daemon = False  # A daemon may start no process.
            processes[run_id] = ProcessWorker(device)
        (process := processes[run_id]).submit_serialized(job)
        while not process.is_done():
            wait([process.future], POLL_SECONDS)
            if dask_worker.status in (Status.closing, Status.closed):
                process.close()
                raise Reschedule
            if not progress_directory.is_dir():
                process.close()
                raise ClusterError("the run has ended, or its store was emptied")
        failure = process.get_result()
    if failure and failure.cause == "mismatch":
        raise ClusterError(f"the Dask worker {dask_worker.address} is unusable: {failure.reason}")
    return failure


def record_attempt(options: JobOptions) -> int:
    """Return how many attempts, including this one, have started from the same checkpoint."""
    stem = options.checkpoint_stem
    checkpoints = stem.parent.glob(f"{stem.name}.*") if stem else ()
    saved_at = str(max((path.stat().st_mtime_ns for path in checkpoints), default=0))
    with options.progress_file.with_suffix(".attempts").open("a+") as file:
        print(saved_at, file=file)
        file.seek(0)
        return file.read().split().count(saved_at)


def close_process(run_id: str) -> None:
    if process := processes.pop(run_id, None):
        process.close()
