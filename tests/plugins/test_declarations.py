"""What holds for every module of the built-in plugins."""

import importlib
import pkgutil
from types import LazyImportType

import pytest

import nlbench
import nlbench_plugins

MODULE_NAMES = [
    info.name for info in pkgutil.walk_packages(nlbench_plugins.__path__, "nlbench_plugins.")
]


def list_members():
    modules = map(importlib.import_module, MODULE_NAMES)
    return [(module, *item) for module in modules for item in list(vars(module).items())]


def test_every_lazy_import_resolves():
    """A misspelt lazy import would otherwise fail only on the branch that uses it."""
    pytest.importorskip("huggingface_hub")
    resolved = [getattr(module, name) for module, name, _ in list_members()]
    assert not any(isinstance(value, LazyImportType) for value in resolved)


def test_every_plugin_but_a_dataset_declares_its_own_version():
    classes = {value for _, _, value in list_members() if isinstance(value, type)}
    named = [
        each
        for each in classes
        if each.__module__ in MODULE_NAMES
        and "name" in vars(each)
        and not issubclass(each, nlbench.Dataset)
    ]
    assert named
    assert [each.name for each in named if "version" not in vars(each)] == []
