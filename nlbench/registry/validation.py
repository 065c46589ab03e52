"""Finds mistakes in a plugin's declarations."""

import inspect
from collections.abc import Mapping
from difflib import get_close_matches

from nlbench.api import Plugin
from nlbench.api.methods import PRIVILEGES
from nlbench.api.parameters import normalise_parameters
from nlbench.errors import UsageError


def validate_plugin(plugin: type[Plugin]) -> None:
    """Report a badly declared plugin when it loads, and not in the middle of a run."""
    name = getattr(plugin, "name", "")
    if not name or set(name) & set(":,=+ "):
        raise UsageError(f"{plugin.__name__} needs a `name` with no space or any of : , = +")
    if missing := sorted(getattr(plugin, "__abstractmethods__", ())):
        raise UsageError(f"{name} must define {' and '.join(missing)}")
    if not set(getattr(plugin, "privileges", ())) <= set(PRIVILEGES):
        raise UsageError(f"{name}: privileges must be a tuple of {', '.join(PRIVILEGES)}")
    validate_hook_names(plugin)
    defaults = {name: each.default for name, each in plugin.get_fields().items()}
    if (
        plugin.__init__ is not Plugin.__init__
        and "__init__" not in plugin.__init__.__code__.co_names
    ):
        raise UsageError(
            f"{name} must not define __init__; declare parameters as annotated class attributes, "
            "and create state in start() or fit()"
        )
    presets: Mapping[str, object] = getattr(plugin, "get_presets", dict)()
    for preset in set(vars(plugin).get("noise_specific_presets", ())) - presets.keys():
        raise UsageError(f"{name}.noise_specific_presets has {preset!r}, which presets lacks")
    for preset in presets:
        normalise_parameters(plugin, plugin.get_preset(preset), defaults)


def validate_hook_names(plugin: type[Plugin]) -> None:
    """A method whose `loss` is misspelt would run as cross-entropy, under its own name."""
    functions = {name: value for name, value in vars(plugin).items() if inspect.isfunction(value)}
    inherited = {name for base in plugin.__bases__ for name in dir(base) if name[0] != "_"}
    called = {name for function in functions.values() for name in function.__code__.co_names}
    has_recipe = plugin.kind == "method" and isinstance(vars(plugin).get("recipe"), Mapping)
    if has_recipe and "recipe" not in called:
        raise UsageError(
            f"{plugin.name} sets `recipe`, which nothing reads; use presets with recipe.KEY"
        )
    for name in functions.keys() - inherited - called:
        for expected in get_close_matches(name, inherited - functions.keys(), n=1, cutoff=0.85):
            raise UsageError(
                f"{plugin.name} defines {name}, which nothing calls; did you mean {expected}?"
            )
