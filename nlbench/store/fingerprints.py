"""A plugin's two identities: what keys its entries in the store, and what identifies its rows."""

import hashlib
import json
import sys
import uuid
from collections.abc import Iterable, Set
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from nlbench.api import Plugin
from nlbench.api.parameters import get_declaration
from nlbench.errors import UsageError
from nlbench.store.serialization import serialize_object
from nlbench.store.sources import Sources, UntraceableError

SHARED_PACKAGES = ("nlbench", "builtins", "abc", "typing")


def compute_digest(*parts: Any) -> str:
    """A digest of JSON values, arrays and the contents of files."""
    text = json.dumps(parts, sort_keys=True, default=convert_to_json)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def convert_to_json(value: object) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Set):
        return sorted(map(compute_digest, value))
    if isinstance(value, np.ndarray):
        hashed = hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
        return f"{value.dtype}{value.shape}{hashed}"
    if not isinstance(value, Path) or value.is_dir():
        raise UntraceableError(repr(value))
    try:
        with value.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UsageError(f"cannot read {value}: {error.strerror}") from None


@dataclass(frozen=True)
class FingerprintedPlugin[P: Plugin]:
    plugin: P
    fingerprint: str
    """Of its declared versions, or else its source, and its parameters. Rows are paired by it."""
    key: str
    """Of all the code that it imports, and its parameters. Without `sources` it is random."""
    sources: Sources | None
    """None if the code cannot be traced, in which case no stored entry is reused."""


def fingerprint_plugin[P: Plugin](plugin: P) -> FingerprintedPlugin[P]:
    # The API's own classes are covered by the environment and by PROTOCOL_VERSION.
    classes = [base for base in type(plugin).__mro__ if get_package(base) not in SHARED_PACKAGES]
    key, sources = uuid.uuid4().hex, None
    with suppress(UntraceableError):
        traced = trace_classes(classes, plugin.defined_at)
        code = [type(plugin).__qualname__, sorted(traced.files.values()), traced.libraries]
        key, sources = compute_digest(code, plugin.parameters), traced
    try:
        code = identify_classes(classes, plugin.defined_at)
        fingerprint = compute_digest(plugin.name, code, plugin.get_identifying_parameters())
    except UntraceableError:
        fingerprint = hash_serialized(plugin) or key
    return FingerprintedPlugin(plugin, fingerprint, key, sources)


def identify_classes(classes: list[type], imported_at: float) -> list[Any]:
    """The declared versions, and the source of each class that no version covers.

    A class's version also covers those of its bases that are in the same package.
    """
    versions, unversioned, covered_packages = [], [], set[str]()
    for base in classes:
        if "version" in vars(base) and (version := get_declaration(base, "version")) is not None:
            versions.append([vars(base).get("name"), str(version)])
            covered_packages.add(get_package(base))
        elif get_package(base) not in covered_packages:
            unversioned.append(base)
    covered_modules = {base.__module__ for base in classes} - {b.__module__ for b in unversioned}
    sources = trace_classes(unversioned, imported_at, covered_modules)
    return [versions, [base.__qualname__ for base in unversioned], sorted(sources.files.values())]


def trace_classes(classes: list[type], imported_at: float, skipped: Iterable[str] = ()) -> Sources:
    if not all(map(is_importable, classes)):
        raise UntraceableError(classes[0].__qualname__)
    return Sources.trace((base.__module__ for base in classes), imported_at, skipped)


def get_package(base: type) -> str:
    return base.__module__.partition(".")[0]


def is_importable(base: type) -> bool:
    """A class made in a function or a loop may depend on values that no source file shows."""
    return getattr(sys.modules.get(base.__module__), base.__qualname__, None) is base


def hash_serialized(plugin: Plugin) -> str | None:
    """A notebook's class is serialized with its code and the globals that it uses. That is enough
    for its rows from several runs to share a leaderboard, though not for reusing the store."""
    if not is_importable(type(plugin)) or type(plugin).__module__ == "__main__":
        with suppress(Exception):
            state = type(plugin), dict(plugin.parameters)
            return hashlib.sha256(serialize_object(state)).hexdigest()
    return None
