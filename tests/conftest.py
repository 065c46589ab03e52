import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")

REAL_DATA = os.environ.get("NLBENCH_DATA")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own working folder, store, data folder and import path."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NLBENCH_CACHE", str(tmp_path / "store"))
    monkeypatch.setenv("NLBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def real_data(monkeypatch):
    """Call it with a file or folder that the test needs in NLBENCH_DATA."""

    def folder(needed):
        if not (REAL_DATA and Path(REAL_DATA, needed).exists()):
            pytest.skip(f"NLBENCH_DATA has no {needed}")
        monkeypatch.setenv("NLBENCH_DATA", REAL_DATA)
        return Path(REAL_DATA)

    return folder


@pytest.fixture
def cli(monkeypatch, capfd):
    """Runs a command in this process, and returns its exit status, output and error output."""
    from nlbench.cli import main

    monkeypatch.setattr("gc.freeze", lambda: None)  # This process outlives the command.

    def call(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["nlbench", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capfd.readouterr()

    return call


@pytest.fixture
def computed(monkeypatch):
    """The kinds of the tasks computed in this process, with each one's method."""
    from nlbench.execution import worker

    seen, perform = [], worker.run_job

    def recording(job):
        method = getattr(job.task, "method", None)
        seen.append((type(job.task).__name__, method and method.plugin.spec))
        return perform(job)

    monkeypatch.setattr(worker, "run_job", recording)
    return seen
