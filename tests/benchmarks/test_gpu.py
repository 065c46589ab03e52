"""`make gpu-check`: every method on CUDA against the CPU, and the speed beside plain PyTorch."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

import nlbench
from tests.benchmarks.comparison import compare
from tests.helpers import quick, write

pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="PyTorch finds no CUDA device"
)

FAULTY = """
import time
import torch
import nlbench

class Asserts(nlbench.TrainingMethod):
    name, networks = "asserts", 2  # Two networks give it priority over the other tasks.
    def loss(self, output, batch):
        return output.logits.gather(1, batch.labels[:, None] + 100).mean()

class Hoards(nlbench.TrainingMethod):
    name = "hoards"
    def start(self):
        capacity = torch.cuda.mem_get_info()[1]
        buffer = torch.empty(int(0.6 * capacity), dtype=torch.uint8, device="cuda")
        time.sleep(3)
"""


def test_a_device_side_assert_fails_only_its_own_row():
    results = quick(methods="asserts,gce", plugin=write("faulty.py", FAULTY), jobs=1, debug=False)
    table = results.table.set_index("method")
    assert table.status.to_dict() == {"ce": "ok", "asserts": "failed", "gce": "ok"}
    assert "device-side assert" in table.reason["asserts"]


def test_tasks_that_cannot_share_a_gpu_all_succeed(capfd):
    plugin = write("faulty.py", FAULTY)
    results = quick(methods="hoards", plugin=plugin, seeds=2, device="cuda:0", jobs=2, debug=False)
    assert set(results.table.status) == {"ok"}
    assert "will be retried alone: OutOfMemoryError" in capfd.readouterr().err


def test_an_exported_model_predicts_in_float32_as_the_cpu_does(watch):
    quick(methods="ce", backbone="resnet18", device="cuda")
    nlbench.export("results", "ce", "model")
    images = load_digits().images[:200] / 16
    on_gpu, on_cpu = (
        nlbench.load_model("model", device=device).predict(images).confidence
        for device in ("cuda", "cpu")
    )
    watch.record(largest_difference=(difference := np.abs(on_gpu - on_cpu).max()))
    assert difference < 2e-5  # TF32 has a relative precision of 5e-4.


def test_every_method_agrees_with_the_cpu(watch):
    def accuracies(device):
        settings = {"methods": "all,decode+rog", "noise": "uniform:0.2", "seeds": 2, "epochs": 10}
        table = nlbench.run(**settings, device=device, out=device).table
        table = table.query("privileges != 'annotations'")  # These labels have no votes.
        assert table.reason[table.status != "ok"].tolist() == []
        return table.groupby("method").accuracy.mean()

    watch.ours(lambda: accuracies("cuda"))
    gaps = (watch.result - accuracies("cpu")).abs()
    watch.record(largest_gap=gaps.max())
    assert gaps[gaps > 0.04].to_dict() == {}


def test_resnet18_on_cifar10(watch, real_data):
    real_data("cifar-10-batches-py")
    compare(watch, "cifar10", "resnet18", 50_000, 3, lr=0.02, device="cuda", tolerance=0.06)
