"""A simulated GPU: it computes on the CPU, and enforces a GPU's device placement rules."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("cpu", 1)
# A GPU tensor accepts indices on the host, and copies to and from the host.
CROSS_DEVICE_OPERATIONS = {
    "__getitem__",
    "__setitem__",
    "copy_",
    "__set__",
    "_has_compatible_shallow_copy_type",
}
HOST_READS = {"item", "tolist", "cpu", "nonzero", "unique", "__bool__", "__int__", "__float__"}


class SimulatedDevice(TorchFunctionMode):
    """Tracks which storages are on `DEVICE`, and counts the reads that would synchronize it."""

    def __init__(self) -> None:
        super().__init__()
        self.storages: WeakSet[torch.UntypedStorage] = WeakSet()
        self.host_read_count = 0

    def is_on_device(self, value: Any) -> bool:
        is_dense = isinstance(value, Tensor) and not value.is_sparse
        return is_dense and value.untyped_storage() in self.storages

    def __torch_function__(
        self, func: Callable, types: Any, args: Sequence = (), kwargs: dict | None = None
    ) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        on_device = any(map(self.is_on_device, tensors))
        if name == "__get__" and func.__self__ is Tensor.device and on_device:  # type: ignore[attr-defined]
            return DEVICE

        target = self.get_target_device(name, args, kwargs)
        if name == "cuda" or (target and target.type not in ("cpu", "meta")):
            raise RuntimeError(f"{name}() asks for a fixed device")
        if on_device:
            is_masked = name == "__getitem__" and any(t.dtype == torch.bool for t in tensors[1:])
            self.host_read_count += name in HOST_READS or is_masked
            if name in ("numpy", "__array__") and not kwargs.get("force"):
                raise RuntimeError("a tensor on the device goes to NumPy without .cpu()")
            host_tensors = [
                tensor for tensor in tensors if tensor.ndim and not self.is_on_device(tensor)
            ]
            if host_tensors and name not in CROSS_DEVICE_OPERATIONS and not target:
                raise RuntimeError(f"{name}() mixes a tensor on the device with one on the CPU")

        result = func(*args, **kwargs)
        if (
            target
            and isinstance(result, Tensor)
            and self.is_on_device(result) != (target == DEVICE)
        ):
            result = result.clone()
        if target == DEVICE or (on_device and not target and name != "copy_"):
            outputs = (leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor))
            self.storages |= {t.untyped_storage() for t in outputs if not t.is_sparse}
        return result

    def get_target_device(self, name: str, args: Sequence, kwargs: dict) -> torch.device | None:
        """Return the device that a call explicitly requests, if any."""
        requested = "cpu" if name == "cpu" else kwargs.get("device")
        if name in ("to", "type_as") and len(args) > 1 and not isinstance(args[1], torch.dtype):
            argument = args[1]
            requested = (
                (DEVICE if self.is_on_device(argument) else "cpu")
                if isinstance(argument, Tensor)
                else argument
            )
        return None if requested is None else torch.device(requested)
