"""The worker of `--debug`."""

from concurrent.futures import Future

import torch

from nlbench.execution import worker
from nlbench.execution.job import Job
from nlbench.tasks import Failure


class InlineWorker:
    """Computes in this process, where an exception reaches the debugger."""

    def __init__(self, device: str) -> None:
        self.device = self.memory_group = device
        self.original_threads = torch.get_num_threads()

    def submit(self, job: Job) -> None:
        self.future: Future[Failure | None] = Future()
        self.future.set_result(worker.run_job(job))

    def is_done(self) -> bool:
        return True

    def get_result(self) -> Failure | None:
        return self.future.result()

    def close(self) -> None:
        torch.set_num_threads(self.original_threads)
