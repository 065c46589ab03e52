"""Finds plugin classes in installed packages and in single files."""

import importlib
import inspect
import pkgutil
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.metadata import entry_points
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from nlbench.api import OwnDataset
from nlbench.api.plugin import API_VERSION, Plugin, hookimpl
from nlbench.errors import UsageError, format_error
from nlbench.registry.registry import RegisteredPlugin, Registry
from nlbench.registry.validation import validate_plugin


@dataclass
class Discovery:
    """The plugins that loaded, and a message for each module that did not."""

    entries: list[RegisteredPlugin] = field(default_factory=list)
    load_errors: list[str] = field(default_factory=list)

    def add_installed(self) -> None:
        for entry in entry_points(group="nlbench"):
            self.add_module(
                entry.dist.name if entry.dist else entry.module, entry.value, entry.load
            )

    def add_file(self, path: Path) -> None:
        if not path.is_file():
            raise UsageError(f"there is no plugin file {path}")
        before = len(self.entries), len(self.load_errors)
        self.add_module(path.name, path.stem, partial(load_file, path.resolve()))
        if len(self.load_errors) > before[1]:
            raise UsageError(self.load_errors.pop())
        if len(self.entries) == before[0]:
            raise UsageError(f"{path} defines no plugin: a plugin is a class with a `name`")

    def add_module(self, package: str, module_name: str, load: Callable[[], object]) -> None:
        """pluggy's own loader would let an import error escape, so modules are loaded here."""
        try:
            loaded = load()
            version = getattr(loaded, "NLBENCH_API", API_VERSION)
            if version != API_VERSION:
                raise UsageError(f"it targets plugin API {version}, not {API_VERSION}")
            for plugin in collect_plugins(loaded):
                validate_plugin(plugin)
                if all(entry.plugin is not plugin for entry in self.entries):
                    self.entries.append(RegisteredPlugin(plugin, package))
        except (Exception, SystemExit) as error:
            self.load_errors.append(
                f"{package} ({module_name}) did not load: {format_error(error)}"
            )
            return
        if not hasattr(loaded, "nlbench_plugins"):
            for inner in pkgutil.iter_modules(getattr(loaded, "__path__", [])):
                if not inner.name.startswith(("_", "test_")):
                    name = f"{module_name}.{inner.name}"
                    self.add_module(package, name, partial(importlib.import_module, name))


class HookSpecs:
    @pluggy.HookspecMarker("nlbench")
    def nlbench_plugins(self) -> Iterable[type[Plugin]]:
        """Return plugin classes. A module without this hook provides the ones that it defines."""
        return ()


class DefinedClasses:
    """Implements the hook for a module that does not."""

    def __init__(self, module: object) -> None:
        self.module = module

    @hookimpl
    def nlbench_plugins(self) -> Iterator[type[Plugin]]:
        if inspect.isclass(self.module) and issubclass(self.module, Plugin):
            yield self.module
        for value in vars(self.module).values():
            if (
                inspect.isclass(value)
                and issubclass(value, Plugin)
                and value.__module__ == getattr(self.module, "__name__", None)
                and "name" in vars(value)
            ):
                yield value


def collect_plugins(module: object) -> Iterable[type[Plugin]]:
    manager = pluggy.PluginManager("nlbench")
    manager.add_hookspecs(HookSpecs)
    manager.register(module if hasattr(module, "nlbench_plugins") else DefinedClasses(module))
    return [plugin for result in manager.hook.nlbench_plugins() for plugin in result]


def load_file(path: Path) -> ModuleType:
    """Execute the file again, under a name by which pickle can find its classes."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # For the helper modules beside it.
    name = f"nlbench_file_{zlib.crc32(bytes(path)):x}"
    module = module_from_spec(ModuleSpec(name, SourceFileLoader(name, str(path))))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def load_registry(files: Iterable[str | Path] = ()) -> Registry:
    """The installed plugins, and those that `files` define."""
    discovery = Discovery()
    discovery.add_installed()
    for file in files:
        discovery.add_file(Path(file))
    return Registry(discovery.entries, discovery.load_errors)


def dataset(source: Any, /, **parameters: Any) -> OwnDataset:
    """A path, arrays or a data frame as a dataset with parameters, such as `label="species"`."""
    choice = Path(source) if isinstance(source, str) else source
    if (own := load_registry().build_own_dataset(choice, **parameters)) is None:
        raise UsageError(f"{source} is not a path, arrays or a data frame")
    return own
