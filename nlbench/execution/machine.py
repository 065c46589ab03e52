"""The hardware and software of the machine that computes the tasks."""

import platform
import sys
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import loky
import torch

from nlbench.store.environment import get_library_versions
from nlbench.training.devices import find_usable_devices, is_bfloat16_enabled

WORKERS_PER_GPU = 3


@dataclass(frozen=True)
class Machine:
    devices: list[str]
    bfloat16: bool
    cores: int
    versions: dict[str, str]
    hardware: dict[str, Any]

    @classmethod
    def probe(cls, device: str, precision: str) -> Machine:
        devices = find_usable_devices(device)
        cores = loky.cpu_count()  # It respects CPU affinity and a container's limit.
        software = {"nlbench": metadata.version("nlbench"), "python": platform.python_version()}
        hardware = {
            "system": f"{sys.platform} {platform.machine()}",
            "cpu": torch.backends.cpu.get_cpu_capability(),
            "cores": cores,
            "devices": [torch.cuda.get_device_name(d) if "cuda" in d else d for d in devices],
        }
        bfloat16 = all(is_bfloat16_enabled(each, precision) for each in devices)
        return cls(devices, bfloat16, cores, software | get_library_versions(), hardware)

    def count_default_workers(self, threads: int) -> int:
        """Each GPU gets at least one, however few the cores."""
        jobs = max(len(self.devices), self.cores // threads)
        return jobs if self.devices == ["cpu"] else min(jobs, WORKERS_PER_GPU * len(self.devices))
