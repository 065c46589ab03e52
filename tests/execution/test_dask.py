"""Runs on a Dask cluster of local processes."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest

import nlbench
from nlbench.execution import cluster as cluster_module
from nlbench.execution.job import JobOptions
from tests.execution.processes import SLOW, has_exited, is_stalled, start_module, wait_until
from tests.helpers import QUICK, ROOT, numbers, quick, write

pytest.importorskip("distributed")
pytestmark = pytest.mark.processes
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
LOCAL += ["--scheduler-file", "cluster.json"]


class LocalCluster:
    def __init__(self):
        # Dask gives up on a task at the first worker that dies while running it.
        environment = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
        self.scheduler = start_module("dask", "scheduler", "--port", 0, *LOCAL, env=environment)
        self.processes = [self.scheduler]
        wait_until(lambda: Path("cluster.json").exists() and Path("cluster.json").stat().st_size)
        self.address = json.loads(Path("cluster.json").read_text())["address"]

    def start_worker(self, *flags, **variables):
        worker = start_module("dask", "worker", *LOCAL, *flags, env=os.environ | variables)
        self.processes.append(worker)
        return worker


def kill_process(process):
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    wait_until(lambda: all(map(has_exited, descendants)))


def copy_source():
    for package in (ROOT / "nlbench", ROOT / "plugins/nlbench_plugins"):
        shutil.copytree(package, Path("container", package.name))
    return Path("container").absolute()


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 3)
    yield (cluster := LocalCluster())
    for process in cluster.processes:
        process.kill()
        process.wait()


@pytest.fixture
def slow_settings():
    Path("stall").touch()
    return QUICK | {"methods": "slow,rog", "plugin": write("slow.py", SLOW), "epochs": 6}


def test_a_run_outlives_its_workers_and_equals_a_local_run(
    cluster, slow_settings, monkeypatch, capfd
):
    first = cluster.start_worker("--no-nanny", "--nthreads", 1)
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(nlbench.run, scheduler=cluster.address, **slow_settings)
        wait_until(lambda: is_stalled() or run.done())
        kill_process(first)
        wait_until(lambda: "no workers left" in capfd.readouterr().err or run.done())
        Path("stall").unlink()
        # It has a nanny, several threads, and its source at another path than the client's.
        cluster.start_worker("--nthreads", 3, PYTHONPATH=str(copy_source()))
        remote = numbers(run.result(120))
    assert Path("epochs").read_text() == "0123" + "345"
    monkeypatch.setenv("NLBENCH_CACHE", "another store")
    assert numbers(quick(**slow_settings, out="local")).equals(remote)


def test_losing_the_scheduler_writes_the_finished_rows(cluster, slow_settings):
    # More networks give it priority, so it has finished by the time that slow stalls.
    write("slow.py", SLOW + "class Fast(nlbench.TrainingMethod):\n    name, networks = 'fast', 3")
    settings = slow_settings | {"methods": "fast,slow", "jobs": 1}
    cluster.start_worker("--no-nanny", "--nthreads", 1)
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(nlbench.run, scheduler=cluster.address, **settings)
        wait_until(lambda: is_stalled() or run.done())
        cluster.scheduler.kill()
        with pytest.raises(nlbench.UsageError, match="To resume, run the same command again"):
            run.result(120)
    assert pd.read_csv("results/results.csv").method.tolist() in (["fast"], ["ce", "fast"])


def test_a_worker_with_other_source_stores_nothing(cluster):
    with (copy_source() / "nlbench/training/loop.py").open("a") as file:
        file.write("VERSION = 2")
    cluster.start_worker("--no-nanny", PYTHONPATH=str(Path("container").absolute()))
    with pytest.raises(nlbench.UsageError, match=r"worker tcp://\S+ is unusable: loop\.py differs"):
        nlbench.run(scheduler=cluster.address, methods="ce", **QUICK)
    assert not Path("store/train").exists()


def test_only_attempts_without_a_new_checkpoint_count():
    from nlbench.execution.dask_task import record_attempt

    options = JobOptions(1, None, Path("progress"), Path("stem"))
    assert [record_attempt(options) for _ in range(3)] == [1, 2, 3]
    Path("stem.1.pt").touch()
    assert [record_attempt(options) for _ in range(2)] == [1, 2]
