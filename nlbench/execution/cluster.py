"""The client of a Dask cluster whose workers share the store, the data and the software."""

import sys
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

lazy import distributed

from nlbench.errors import ClusterError, UsageError, format_error
from nlbench.execution.job import Job, SerializedJob
from nlbench.execution.machine import Machine
from nlbench.tasks import Failure
lazy from nlbench.execution.dask_task import close_process, run_job

CONNECT_SECONDS = 10
POLL_SECONDS = 2


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            self.client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except ImportError:
            raise UsageError(
                "--scheduler needs Dask: pip install 'dask[distributed]', or nlbench's [dask] extra"
            ) from None
        except (OSError, ValueError) as error:
            raise UsageError(
                f"no Dask scheduler answers at {address}: {format_error(error)}"
            ) from None
        self.address, self.run_id = address, uuid.uuid4().hex
        self.has_workers, self.polled_at = True, time.monotonic()

    def probe_machine(self, device: str, precision: str) -> Machine:
        """Describe a worker, once one has joined. The login node's own devices do not matter."""
        with self.convert_errors():
            if not self.client.nthreads():
                print("Waiting for a Dask worker", file=sys.stderr)
            return self.client.submit(Machine.probe, device, precision, pure=False).result()

    def has_lost_workers(self) -> bool:
        """Whether the last worker has left since the previous call."""
        if time.monotonic() - self.polled_at < POLL_SECONDS:
            return False
        with self.convert_errors():
            had_workers, self.has_workers = self.has_workers, bool(self.client.nthreads())
        self.polled_at = time.monotonic()
        return had_workers and not self.has_workers

    @contextmanager
    def convert_errors(self) -> Iterator[None]:
        """A plugin's exception is returned as a `Failure`, so any raised here is the cluster's."""
        try:
            yield
        except UsageError:
            raise
        except Exception as error:
            raise ClusterError(
                f"the Dask cluster at {self.address} failed: {format_error(error)}"
            ) from error

    def close(self) -> None:
        with suppress(Exception):  # The scheduler may be gone.
            if self.client.status == "running":
                self.client.run(close_process, self.run_id, callback_timeout=CONNECT_SECONDS)
        self.client.close()


class ClusterWorker:
    """One job submitted to the cluster. Dask chooses the machine."""

    def __init__(self, cluster: Cluster, device: str) -> None:
        self.cluster, self.device, self.memory_group = cluster, device, uuid.uuid4().hex

    def submit(self, job: Job) -> None:
        self.future: Future[Failure | None] = Future()
        self.priority = int(job.task.is_final)
        self.submit_serialized(job.serialize())

    def submit_serialized(self, job: SerializedJob) -> None:
        def relay_result(dask_future: Any) -> None:
            try:
                try:
                    self.future.set_result(dask_future.result())
                except (
                    distributed.KilledWorker
                ):  # Dask counts expired wall times too; run_job limits attempts.
                    self.submit_serialized(job)
            except BaseException as error:
                self.future.set_exception(error)

        with self.cluster.convert_errors():
            self.dask_future = self.cluster.client.submit(
                run_job, job, self.cluster.run_id, self.device, pure=False, priority=self.priority
            )
            self.dask_future.add_done_callback(relay_result)

    def is_done(self) -> bool:
        return self.future.done()

    def get_result(self) -> Failure | None:
        with self.cluster.convert_errors():
            return self.future.result()

    def close(self) -> None: ...
