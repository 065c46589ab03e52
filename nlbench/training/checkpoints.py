"""Lets a long training resume from its last finished epoch, with identical results."""

import io
import itertools
import pickle
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from nlbench.api import TrainingMethod
from nlbench.files import replace_file_atomically
from nlbench.training.heads import find_attributes

INTERVAL_SECONDS = 20


class UnserializableStateError(Exception):
    """State of a kind that could be restored only by running stored code."""


@dataclass
class CheckpointSeries:
    """A task's checkpoints: one for each training that it makes, in order."""

    stem: Path | None = None
    interval_seconds: float = INTERVAL_SECONDS
    training_count: int = 0
    earlier_seconds: float = 0
    """Time spent on the task before it was interrupted."""
    started_at: float = field(default_factory=time.monotonic)
    saved_at: float = field(default_factory=time.monotonic)

    def create_checkpoint(self) -> Checkpoint:
        self.training_count += 1
        return Checkpoint(self, self.stem and self.stem.with_suffix(f".{self.training_count}.pt"))

    def delete_files(self) -> None:
        for path in self.stem.parent.glob(f"{self.stem.name}.*") if self.stem else ():
            path.unlink(missing_ok=True)


@dataclass
class Checkpoint:
    series: CheckpointSeries
    path: Path | None
    stateful_objects: list[Any] = field(default_factory=list)
    """The modules, optimisers and generators that exist after `start`, and can load a state."""
    group_sizes: list[list[int]] = field(default_factory=list)
    """After `start`. An optimiser cannot load the state of one with other parameter groups."""

    def save(self, method: TrainingMethod, history: Any) -> None:
        """A method with unserializable state gets no checkpoint, and so starts again."""
        is_due = time.monotonic() - self.series.saved_at >= self.series.interval_seconds
        if self.path and is_due and count_group_parameters(method) == self.group_sizes:
            with suppress(UnserializableStateError):
                seconds = self.series.earlier_seconds + time.monotonic() - self.series.started_at
                torch.save(
                    serialize_state(collect_live_state(method, history), self.stateful_objects)
                    | {"seconds": seconds},
                    content := io.BytesIO(),
                )
                with replace_file_atomically(self.path) as temporary_path:
                    temporary_path.write_bytes(content.getbuffer())
            self.series.saved_at = time.monotonic()

    def restore(self, method: TrainingMethod, history: Any) -> None:
        if self.path is None:
            return
        self.stateful_objects = tree_leaves(collect_live_state(method, history))
        self.group_sizes = count_group_parameters(method)

        def relocate_storage(storage: Any, location: str) -> Any:
            """The checkpoint may have been written on another GPU than this run's."""
            target = "cpu" if location == "cpu" else str(method.run.device)
            return torch.serialization.default_restore_location(storage, target)

        try:
            saved = torch.load(self.path, relocate_storage, weights_only=True)
        except torch.OutOfMemoryError, torch.AcceleratorError:
            raise
        except OSError, RuntimeError, EOFError, pickle.UnpicklingError:
            return  # There is none, or it is damaged.
        self.series.earlier_seconds, self.series.started_at = saved["seconds"], time.monotonic()
        state = deserialize_state(saved, collect_live_state(method, history))
        for owner, name in ((method, "method"), (method.run, "run"), (history, "history")):
            vars(owner).update(state[name])
        for module, (trainable, modes) in zip(list_modules(method), state["flags"], strict=True):
            for weight, requires_grad in zip(module.parameters(), trainable, strict=True):
                weight.requires_grad_(requires_grad)
            for layer, mode in zip(module.modules(), modes, strict=True):
                layer.training = mode


def list_modules(method: TrainingMethod) -> list[nn.Module]:
    return [*method.run.networks, *find_attributes(method, nn.Module).values()]


def count_group_parameters(method: TrainingMethod) -> list[list[int]]:
    return [[len(g["params"]) for g in each.param_groups] for each in method.run.optimisers]


def collect_live_state(method: TrainingMethod, history: Any) -> dict[str, Any]:
    run, excluded = method.run, {"run", "parameters"}
    mutable_names = ("networks", "optimisers", "labels", "epoch", "step", "progress")
    return {
        "method": {name: value for name, value in vars(method).items() if name not in excluded},
        "run": {name: getattr(run, name) for name in mutable_names},
        "history": vars(history),
        "flags": [
            (
                [w.requires_grad for w in net.parameters()],
                [layer.training for layer in net.modules()],
            )
            for net in list_modules(method)
        ],
        "generators": [run.data.rng, run.generators],
    }


def serialize_state(value: Any, stateful_objects: list[Any]) -> dict[str, Any]:
    """The value as tensors and plain containers, which load without running code."""
    plain: Any
    stateful = nn.Module, torch.optim.Optimizer, np.random.Generator, torch.Generator
    if isinstance(value, stateful) and not any(value is each for each in stateful_objects):
        raise UnserializableStateError(type(value))
    match value:
        case np.ndarray() | np.generic() if value.dtype.kind in "biuf":
            kind, plain = "array" if value.shape else "scalar", torch.tensor(np.array(value))
        case None | bool() | int() | float() | str():
            kind, plain = "plain", value
        case Tensor():
            kind, plain = (
                "leaf" if value.is_leaf and value.requires_grad else "tensor",
                value.detach(),
            )
        case nn.Module() | torch.optim.Optimizer():
            kind, plain = "state_dict", value.state_dict()
        case np.random.Generator():
            kind, plain = "numpy_rng", value.bit_generator.state
        case torch.Generator():
            kind, plain = "torch_rng", value.get_state()
        case dict() if type(value) is dict or hasattr(value, "_metadata"):
            kind, plain = (
                "dict",
                {key: serialize_state(each, stateful_objects) for key, each in value.items()},
            )
        case list() | tuple() if type(value) in (list, tuple):
            kind, plain = (
                type(value).__name__,
                [serialize_state(each, stateful_objects) for each in value],
            )
        case _:
            raise UnserializableStateError(type(value))
    return {"kind": kind, "value": plain}


def deserialize_state(saved: dict[str, Any], live: Any) -> Any:
    """The saved value, written into the live one where others may hold a reference to that."""
    kind, value = saved["kind"], saved["value"]
    match kind:
        case "array" | "scalar":
            return value.numpy()[()] if kind == "scalar" else value.numpy()
        case "tensor" | "leaf":
            if isinstance(live, Tensor) and (live.shape, live.dtype) == (value.shape, value.dtype):
                live.detach().copy_(value)
                value = live
            return value.requires_grad_(kind == "leaf")
        case "dict":
            return {
                key: deserialize_state(each, (live or {}).get(key)) for key, each in value.items()
            }
        case "list" | "tuple":
            live_items = itertools.chain(live or (), itertools.repeat(None))
            items = [
                deserialize_state(each, other)
                for each, other in zip(value, live_items, strict=False)
            ]
            return items if kind == "list" else tuple(items)
        case "state_dict":
            live.load_state_dict(value)
        case "numpy_rng":
            live.bit_generator.state = value
        case "torch_rng":
            live.set_state(value)
        case _:
            return value
    return live
