"""A worker process and its supervision. Importing this loads no PyTorch."""

import os
import signal
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace

import loky
import psutil

from nlbench.execution.job import Job, SerializedJob
from nlbench.tasks import Failure

CRASH_REASON = "its worker process died, from a crash, an exit or a lack of memory"


class ProcessWorker:
    """A pool of one, so that a task that kills its process takes no other task with it."""

    future: Future[Failure | None]

    def __init__(self, device: str) -> None:
        self.device = self.memory_group = device
        self.pool: loky.ProcessPoolExecutor | None = None

    def submit(self, job: Job) -> None:
        self.submit_serialized(job.serialize())

    def submit_serialized(self, job: SerializedJob) -> None:
        self.options = job.options
        self.pool = self.pool or loky.ProcessPoolExecutor(
            max_workers=1,
            initializer=start_parent_watchdog,
            initargs=(os.getpid(),),
            env=build_environment(job.options.threads),
        )
        try:
            self.future = self.pool.submit(job.run)
        except loky.BrokenProcessPool:  # The process died while idle.
            self.close()
            self.submit_serialized(job)

    def is_done(self) -> bool:
        return self.future.done() or bool(self.options.timeout and self.read_timeout_trace())

    def read_timeout_trace(self) -> str:
        with suppress(OSError):
            return self.options.timeout_file.read_text(encoding="utf-8")
        return ""

    def get_result(self) -> Failure | None:
        """Also ends the process after a failure that may have left it unusable."""
        if not self.future.done():
            self.close()
            reason = f"it exceeded the timeout of {self.options.timeout:g} seconds"
            return Failure("failed", reason, self.read_timeout_trace(), "timeout")
        try:
            failure = self.future.result()
        except loky.BrokenProcessPool as error:
            failure = replace(Failure.from_exception(error), reason=CRASH_REASON, cause="crash")
        # A CUDA context never recovers from a device-side assert.
        if failure and (failure.is_retryable or failure.cause == "device-error"):
            self.close()
        return failure

    def close(self) -> None:
        if self.pool:
            self.pool.shutdown(kill_workers=True)
        self.pool = None


def build_environment(threads: int) -> dict[str, str]:
    limits = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    # glibc would hand each step's activations back to the kernel, and fault them in again.
    keep_memory = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**31)}
    huge_pages = {"GLIBC_TUNABLES": f"glibc.malloc.hugetlb=1:{os.getenv('GLIBC_TUNABLES', '')}"}
    # loky would take that memory, and a mapped dataset, for a leak, and restart the worker.
    no_restart = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
    return dict.fromkeys(limits, str(threads)) | keep_memory | huge_pages | no_restart


def start_parent_watchdog(parent_pid: int) -> None:
    """Leave SIGINT and SIGTERM to the parent, and exit when it exits."""

    def exit_with_parent() -> None:
        # os.getppid() would not do: on Windows it keeps its value after the parent exits.
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A handler, because a plugin's subprocesses would inherit SIG_IGN and resist terminate().
    signal.signal(signal.SIGTERM, lambda number, frame: None)
    threading.Thread(target=exit_with_parent, daemon=True).start()
