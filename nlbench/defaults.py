"""The plugins that a run uses when it names none. The built-in plugin package chooses them."""

from importlib import metadata
from typing import Any

DEFAULTS: frozendict[str, Any] = (
    metadata.distribution("nlbench").entry_points.select(group="nlbench.defaults")["run"].load()
)
