import errno
import os
import signal
from pathlib import Path

import pandas as pd
import psutil
import pytest

from tests.execution.processes import SLOW, has_exited, is_stalled, start_module, wait_until
from tests.helpers import QUICK_FLAGS, numbers, quick, write

FAULTY = """
import os
import numpy as np
import nlbench

class Raises(nlbench.TrainingMethod):
    name = "raises"
    def loss(self, output, batch):
        raise KeyError("no such thing")

class Diverges(nlbench.TrainingMethod):
    name = "diverges"
    def loss(self, output, batch):
        return output.logits.sum() * float("nan")

class Kills(nlbench.TrainingMethod):
    name = "kills"
    def start(self):
        os.kill(os.getpid(), 9)

class Blank(nlbench.PostHocMethod):
    name = "blank"
    def fit(self, data): ...
    def predict(self, inputs):
        return np.full((len(inputs["hidden"]), 10), np.nan)

class Vandal(Blank):
    name = "vandal"
    def fit(self, data):
        data.train.inputs["hidden"][:] = 0
"""

# It takes 400 MB in its first task, and outlasts the second between loky's looks at memory.
LARGE = """
import os, time
import numpy as np
import nlbench

class Large(nlbench.PostHocMethod):
    name = "large"
    def fit(self, data):
        if not hasattr(os, "held"):
            os.held = np.ones(50_000_000)
            time.sleep(1.1)
        with open("workers", "a") as file:
            print(os.getpid(), file=file)
    def predict(self, inputs):
        return np.full((len(inputs["hidden"]), 10), 0.1)
"""


@pytest.mark.processes
def test_faulty_methods_become_failed_rows_and_the_rest_finishes(cli):
    write("faulty.py", FAULTY)
    methods = "raises,raises+rog,diverges,kills,blank,vandal,rog"
    status, out, _ = cli(
        "run", "--plugin", "faulty.py", "--methods", methods, "--jobs", 1, *QUICK_FLAGS
    )
    table = pd.read_csv("results/results.csv", index_col="method")
    assert status == 1
    assert table.index[table.status == "ok"].tolist() == ["ce", "rog"]
    assert table.reason.dropna().to_dict() == {
        "raises": "KeyError: 'no such thing'",
        "raises+rog": "KeyError: 'no such thing'",
        "diverges": "FloatingPointError: the loss became nan in epoch 1",
        "kills": "its worker process died, from a crash, an exit or a lack of memory",
        "blank": "FloatingPointError: the predictions hold NaN or infinite values",
        "vandal": "ValueError: assignment destination is read-only",
    }
    assert table.accuracy[table.status == "failed"].isna().all()
    assert 'raise KeyError("no such' in Path("results", table.traceback["raises"]).read_text()
    assert "raises, raises+rog: 1 failed (KeyError" in out


@pytest.mark.processes
def test_a_worker_that_holds_much_memory_is_not_restarted():
    quick(methods="large", plugin=write("large.py", LARGE), seeds=2, jobs=1, debug=False)
    assert len(set(Path("workers").read_text().split())) == 1


def test_debug_lets_the_exception_out():
    with pytest.raises(KeyError, match="no such thing"):
        quick(methods="raises", plugin=write("faulty.py", FAULTY))


def test_an_impossible_part_of_a_grid_is_skipped_with_the_reason():
    results = quick(methods="backward", noise="pair:0.5,pair:0.2")
    assert results.table.status.tolist() == ["ok", "skipped", "ok", "ok"]
    assert "singular" in results.table.reason[1]
    assert results.failure_count == 0


@pytest.mark.parametrize(
    "stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name
)
@pytest.mark.processes
def test_a_stopped_run_leaves_no_worker_and_resumes_to_the_same_numbers(stop, cli, monkeypatch):
    settings = {"methods": "slow", "plugin": write("slow.py", SLOW), "epochs": 6}
    Path("stall").touch()
    flags = ["--plugin", "slow.py", "--methods", "slow", "--epochs", 6, "--jobs", 1]
    process = start_module("nlbench", "run", *QUICK_FLAGS, *flags)
    wait_until(is_stalled)
    children = psutil.Process(process.pid).children(recursive=True)
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
    assert process.wait(30) != 0

    wait_until(lambda: all(map(has_exited, children)))
    Path("stall").unlink()
    resumed = numbers(quick(**settings))
    assert Path("epochs").read_text() == "0123" + "345"
    assert not list(Path("store/checkpoints").iterdir())
    assert len(list(Path("store").glob(".progress*"))) == (stop == signal.SIGKILL)
    assert cli("cache", "prune", "--all")[0] == 0
    assert not [path for path in Path("store").rglob("*") if path.name.startswith(".")]
    monkeypatch.setenv("NLBENCH_CACHE", "another store")
    assert numbers(quick(**settings, out="uninterrupted")).equals(resumed)


@pytest.mark.processes
def test_two_runs_share_a_store_and_a_results_folder():
    runs = [
        start_module("nlbench", "run", "--debug", "--methods", m, *QUICK_FLAGS)
        for m in ("gce", "rog")
    ]
    assert [run.wait(120) for run in runs] == [0, 0]
    assert sorted(pd.read_csv("results/results.csv").method) == ["ce", "gce", "rog"]


@pytest.mark.parametrize("writer", ["nlbench.store.entries.save_file", "pathlib.Path.write_bytes"])
def test_a_full_disk_is_one_line_and_damages_nothing(writer, cli, monkeypatch):
    def fill(*arguments, **options):
        next(each for each in arguments if isinstance(each, Path)).write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    quick(methods="ce")
    before = {path: path.read_bytes() for path in Path("results").iterdir()}
    with monkeypatch.context() as patch:
        patch.setattr(writer, fill)
        status, _, err = cli("run", "--debug", "--methods", "gce", *QUICK_FLAGS)
    assert status == 2
    assert err.splitlines()[-1].startswith("error: cannot write")
    assert err.endswith("No space left on device\n")
    assert {path: path.read_bytes() for path in Path("results").iterdir()} == before
    assert not list(Path().rglob("*.draft"))
    assert quick(methods="gce").table.status.tolist() == ["ok", "ok"]
