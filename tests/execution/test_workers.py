"""Worker processes that hang, die, or lose their CUDA context."""

import os
import threading
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest

import nlbench
from nlbench.execution import progress
from nlbench.execution.job import JobOptions, SerializedJob
from nlbench.execution.process_worker import ProcessWorker
from tests.execution.processes import has_exited, wait_until
from tests.helpers import QUICK_FLAGS, quick, write

FAULTY = """
import re, subprocess, sys, torch
import nlbench

class Hangs(nlbench.TrainingMethod):
    name, networks = "hangs", 3  # More networks give a task higher priority.
    def start(self):
        re.match("(a+)+$", "a" * 99 + "b")  # Holds the GIL.

class Asserts(nlbench.TrainingMethod):
    name, networks = "asserts", 2
    def start(self):
        def fail(*arguments, **options):
            raise torch.AcceleratorError("CUDA error: device-side assert triggered")
        torch.Tensor.backward = fail  # For the rest of the process, as with a real assert.

class Terminates(nlbench.TrainingMethod):
    name = "terminates"
    def start(self):
        with subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"]) as server:
            server.terminate()
"""

ENCODED = """
import os
from pathlib import Path
import torch
import nlbench

class Pixels(nlbench.Encoder):
    def weights(self, download):
        return Path(__file__)
    def encode(self, images, device, bfloat16):
        Path(f"{os.getpid()}.pid").touch()
        return images.reshape(len(images), -1).astype("float32") / 255

class Encoded(nlbench.Backbone):
    name = "encoded"
    def encoder(self):
        return Pixels()
    def build(self, shape, classes):
        return nlbench.Network({"input": torch.nn.Identity()}, shape[0], classes)
"""


class ReportPid(SerializedJob):
    def run(self):
        Path("pid").write_text(str(os.getpid()))


@pytest.mark.processes
def test_a_timeout_and_a_device_error_fail_only_their_own_rows(cli, monkeypatch):
    monkeypatch.setattr(progress, "STALL_SECONDS", 1)
    monkeypatch.setenv("PATH", "")  # Ending a worker must not need pgrep.
    flags = ["--plugin", write("faulty.py", FAULTY), "--timeout", 3, "--jobs", 1, *QUICK_FLAGS]
    status, _, err = cli("run", "--methods", "hangs,asserts,terminates", *flags)
    table = pd.read_csv("results/results.csv", index_col="method")
    assert (status, table.index[table.status == "ok"].tolist()) == (1, ["ce", "terminates"])
    assert table.reason.dropna().to_dict() == {
        "hangs": "it exceeded the timeout of 3 seconds",
        "asserts": "AcceleratorError: CUDA error: device-side assert triggered",
    }
    assert 'faulty.py", line 8 in start' in Path("results", table.traceback["hangs"]).read_text()
    assert "seed 0) has reported no progress for 0:00:0" in err


@pytest.mark.processes
def test_a_process_that_is_killed_while_idle_is_replaced():
    worker = ProcessWorker("cpu")
    job = ReportPid(b"", JobOptions(1, None, Path("progress"), None))

    def run_job():
        worker.submit(SimpleNamespace(serialize=lambda: job))
        wait_until(worker.is_done)
        assert worker.get_result() is None
        return psutil.Process(int(Path("pid").read_text()))

    run_job().kill()
    wait_until(lambda: worker.pool._flags.broken)  # Any earlier, the scheduler would retry the job.
    second = run_job()
    worker.close()
    assert has_exited(second)


def test_the_reason_names_what_cannot_be_serialized():
    lock = threading.Lock()

    class Locks(nlbench.TrainingMethod):
        name = "locks"

        def start(self):
            lock.locked()

    quick(methods="ce")
    reason = quick(methods=Locks, debug=False).table.reason[1]
    assert reason.endswith("TypeError: cannot pickle '_thread.lock' object")


@pytest.mark.processes
def test_an_encoder_is_timed_in_a_worker_and_never_in_the_parent(monkeypatch, capfd):
    monkeypatch.setattr("nlbench.execution.forecast.CHUNK_SIZE", 100)
    quick(methods="ce", backbone="encoded", plugin=write("e.py", ENCODED), jobs=1, debug=False)
    forecast = capfd.readouterr().err.splitlines()[0]
    assert "features of 1797 images" in forecast
    assert forecast.endswith("and 460.0 kB")  # 1797 x 64 x 4 bytes
    [pid_file] = Path().glob("*.pid")
    assert int(pid_file.stem) != os.getpid()
