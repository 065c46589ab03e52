"""GPU handling, with CUDA's answers injected. tests/benchmarks/test_gpu.py uses a real GPU."""

from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import nlbench
from nlbench.execution import worker
from nlbench.execution.machine import Machine
from nlbench.execution.worker_checks import find_mismatch
from nlbench.testing.problems import MethodFitter, Problem
from nlbench.training.checkpoints import CheckpointSeries
from nlbench.training.devices import find_usable_devices, use_device
from tests.helpers import method, quick


@pytest.fixture
def install_gpus(monkeypatch):
    """Takes each GPU's compute capability, or the error that asking for it raises."""

    def install(*capabilities):
        def get_capability(device):
            if isinstance(capability := capabilities[torch.device(device).index], Exception):
                raise capability
            return capability

        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", get_capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", str)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "compute_100"])

    return install


@pytest.mark.parametrize(
    ("capability", "reason"),
    [
        (RuntimeError("The NVIDIA driver on your system is too old"), "driver .* is too old"),
        ((7, 0), r"no kernels for cuda:0 \(sm_70\)"),
        ((9, 0), r"no kernels for cuda:0 \(sm_90\)"),
    ],
)
def test_auto_says_why_it_uses_the_cpu(capability, reason, install_gpus):
    install_gpus(capability)
    with pytest.warns(UserWarning, match=f"{reason}.*using the CPU"):
        assert find_usable_devices("auto") == ["cpu"]
    with pytest.raises(nlbench.UsageError, match=reason):
        find_usable_devices("cuda")


def test_every_usable_gpu_gets_a_worker_and_all_use_one_precision(install_gpus):
    install_gpus((8, 6), (6, 1), (7, 5), (12, 0))
    with pytest.warns(UserWarning, match="sm_61"):
        machine = Machine.probe("auto", "auto")
    assert (machine.devices, machine.bfloat16) == (["cuda:0", "cuda:2", "cuda:3"], False)
    assert [replace(machine, cores=cores).count_default_workers(1) for cores in (2, 5, 64)] == [
        3,
        5,
        9,
    ]


def test_a_task_runs_on_its_own_gpu_with_autotuning_and_no_tf32(monkeypatch):
    events, cudnn = [], torch.backends.cudnn

    @contextmanager
    def select_device(device):
        events.append(str(device))
        yield

    monkeypatch.setattr(torch.cuda, "device", select_device)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: events.append("synchronize"))
    with use_device(torch.device("cuda:1")):
        assert (cudnn.enabled, cudnn.benchmark, cudnn.allow_tf32) == (True, True, False)
    assert (events, cudnn.benchmark, cudnn.allow_tf32) == (["cuda:1", "synchronize"], False, True)


def test_a_worker_detects_another_library_or_a_missing_device(monkeypatch):
    jobs, perform = [], worker.run_job
    monkeypatch.setattr(worker, "run_job", lambda job: jobs.append(job) or perform(job))
    quick(methods="ce")
    job = jobs[0]
    other_torch = replace(job.environment, versions={"torch": "1.0"})
    other_device = replace(job.context, device=torch.device("cuda:99"))
    assert find_mismatch(job) is None
    assert "planned with 1.0" in find_mismatch(replace(job, environment=other_torch))
    assert "no 'cuda:99' device" in find_mismatch(replace(job, context=other_device))


def test_a_checkpoint_from_another_gpu_resumes(monkeypatch):
    class Counted(type(method("decode"))):
        def before_epoch(self):
            epochs.append(self.run.epoch)

    def fit():
        checkpoints = CheckpointSeries(Path("stem"), interval_seconds=0)
        return MethodFitter(Counted(), problem).fit(checkpoints=checkpoints)(problem.test.inputs)

    epochs, problem = [], Problem(epochs=3)
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:7")
        expected = fit()
    assert b"cuda:7" in Path("stem.1.pt").read_bytes()
    assert fit().tolist() == expected.tolist()
    assert epochs == [0, 1, 2]
