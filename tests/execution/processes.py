"""Helpers for tests that start, stall and kill processes."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

# It reports each epoch that it trains, and stalls in the fourth while the file `stall` exists.
SLOW = """
import os, time
import nlbench

class Slow(nlbench.TrainingMethod):
    name = "slow"
    def fit(self, trainer):
        trainer.checkpoints.interval_seconds = 0
        return trainer.train(self)
    def before_epoch(self):
        with open("epochs", "a") as file:
            file.write(f"{self.run.epoch}")
        while self.run.epoch == 3 and os.path.exists("stall"):
            time.sleep(0.05)
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_stalled():
    return Path("epochs").exists() and Path("epochs").read_text().endswith("3")


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def start_module(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)],
        start_new_session=True,
        # Tests that were started in the background inherit an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    )
