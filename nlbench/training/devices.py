"""Which device to train on, and in what precision."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from nlbench.errors import UsageError, format_error, make_unknown_name_error


def find_usable_devices(requested: str) -> list[str]:
    """Every usable device that `--device` stands for."""
    kind, _, index = requested.lower().partition(":")
    if kind not in ("auto", "cpu", "cuda", "mps"):
        raise make_unknown_name_error("device", requested, ("auto", "cpu", "cuda", "mps"))
    if kind == "cpu":
        return ["cpu"]
    if kind == "mps":
        problems: dict[str, str | None] = {"mps": None} if torch.backends.mps.is_available() else {}
    else:
        indices = [i for i in range(torch.cuda.device_count()) if index in ("", str(i))]
        problems = {f"cuda:{i}": find_gpu_problem(f"cuda:{i}") for i in indices}
    usable = [device for device, problem in problems.items() if not problem]
    reasons = "; ".join(dict.fromkeys(filter(None, problems.values())))
    if not usable and kind != "auto":
        reason = reasons or f"PyTorch finds no '{requested}' device here"
        raise UsageError(f"{reason}; use --device cpu")
    if reasons:
        warnings.warn(f"{reasons}; using {', '.join(usable) or 'the CPU'}", stacklevel=2)
    return usable or ["cpu"]


def find_gpu_problem(device: str) -> str | None:
    """Say why PyTorch cannot use a GPU that the driver lists. This creates no CUDA context."""
    try:
        major, minor = torch.cuda.get_device_capability(device)
    except RuntimeError as error:
        return f"CUDA cannot be initialized ({format_error(error)})"
    # A ROCm build lists targets of another form, which are not checked.
    targets = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # Machine code (sm) runs within its major version; PTX (compute) runs on any later GPU too.
    if targets and not any(
        (int(target_major), int(target_minor)) <= (major, minor)
        and (form == "compute" or int(target_major) == major)
        for form, target_major, target_minor in targets
    ):
        return f"PyTorch {torch.__version__} has no kernels for {device} (sm_{major}{minor})"
    return None


def is_bfloat16_enabled(device: str, precision: str) -> bool:
    """By default, only where the hardware has instructions for it: emulation is far slower."""
    if precision != "auto":
        return precision == "bfloat16"
    if device == "cpu":
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return device.startswith("cuda") and torch.cuda.get_device_capability(device) >= (8, 0)


@contextmanager
def use_device(device: torch.device) -> Iterator[None]:
    """On CUDA, make `device` current, autotune convolutions, and compute float32 without TF32."""
    if device.type != "cuda":
        yield
        return
    with (
        torch.cuda.device(device),
        torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False),
    ):
        try:
            yield
        finally:
            # Kernels run asynchronously, and their errors must be raised in this block.
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
