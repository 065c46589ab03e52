"""What a cluster's user runs: `fetch` on a login node, and the job array."""

import gzip
import hashlib
import os
import struct
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from torchvision.datasets import MNIST

from tests.helpers import QUICK_FLAGS, ROOT, write


@pytest.fixture
def mnist_server(monkeypatch, tmp_path):
    """Serves a small MNIST from this machine, in the real one's format."""
    rng, resources, directory = np.random.default_rng(0), [], tmp_path / "served"
    directory.mkdir()
    for name, _ in MNIST.resources:
        images = "images" in name
        array = rng.integers(0, 256, (100, 28, 28)) if images else np.arange(100) % 10
        header = struct.pack(f">{1 + array.ndim}i", 0x800 + array.ndim, *array.shape)
        (directory / name).write_bytes(content := gzip.compress(header + bytes(array.flat)))
        resources.append((name, hashlib.md5(content).hexdigest()))
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(MNIST, "mirrors", [f"http://127.0.0.1:{server.server_port}/"])
        monkeypatch.setattr(MNIST, "resources", resources)
        yield
        server.shutdown()


def test_after_fetch_a_run_needs_no_network(cli, mnist_server, monkeypatch, computed):
    suite = write("suite.toml", 'evaluations = "transfer-svm:target=mnist"')
    assert "absent  mnist" in cli("run", suite, "--dry-run")[1]
    assert cli("fetch", suite)[0] == 0
    assert not computed
    assert not Path("results").exists()

    monkeypatch.setattr(MNIST, "mirrors", [])
    assert cli("run", suite, "--debug", *QUICK_FLAGS)[0] == 0
    assert set(pd.read_csv("results/results.csv").status) == {"ok"}


@pytest.mark.processes
def test_the_job_array_script_runs_its_own_shard():
    suite = write("suite.toml", 'methods = "ce"\nnoise = "none"\nepochs = 1\nseeds = 32')
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "SLURM_ARRAY_TASK_ID": "16"}
    subprocess.run(["bash", ROOT / "examples/array.sbatch", suite], env=environment, check=True)
    assert len(pd.read_csv("shards/16/results.csv")) == 2
