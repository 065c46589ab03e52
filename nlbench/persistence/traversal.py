"""Finds the objects within a classifier's state."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np


def walk_objects(root: Any, is_leaf: Callable[[Any], bool] = lambda value: False) -> Iterator[Any]:
    """Yield once each object that `root` reaches through containers and attributes."""
    pending, visited = [root], set()
    while pending:
        if id(value := pending.pop()) in visited:
            continue
        visited.add(id(value))
        yield value
        if is_leaf(value):
            continue
        if isinstance(value, np.ndarray):
            pending += value.ravel().tolist() if value.dtype == object else []
        elif isinstance(value, list | tuple):
            pending += value
        else:
            pending += (
                value if isinstance(value, dict) else getattr(value, "__dict__", {})
            ).values()
