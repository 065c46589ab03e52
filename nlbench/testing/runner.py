"""Collects the checks that apply to plugins, and runs them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from threadpoolctl import threadpool_limits
lazy import pytest

from nlbench.api import Plugin
from nlbench.errors import MissingData, Unsupported, format_error
from nlbench.registry.discovery import load_registry
from nlbench.registry.registry import Choice, Registry
from nlbench.specs import Spec, normalise_name
from nlbench.testing import method_checks, noise_checks, other_checks
from nlbench.testing.problems import active_registry

CHECKS: dict[str, Any] = {
    "method": method_checks.CHECKS,
    "noise": noise_checks.CHECKS,
    **other_checks.CHECKS,
}
EXAMPLE_RATE = 0.3


@dataclass(frozen=True)
class Outcome:
    plugin: str
    check: str
    status: Literal["passed", "failed", "skipped"]
    message: str = ""
    fix: str = ""


@dataclass(frozen=True)
class CheckCase:
    """One check of one plugin."""

    plugin: Plugin
    function: Callable[[Any], None]
    registry: Registry

    def __str__(self) -> str:
        return f"{self.plugin.spec}-{self.function.__name__}"

    def run_check(self) -> None:
        # One thread, as in a run, is much faster on problems this small.
        with threadpool_limits(1), active_registry.set(self.registry):
            self.function(self.plugin)

    @property
    def fix(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    def __call__(self) -> None:
        """Run the check as the body of a pytest test."""
        try:
            self.run_check()
        except (Unsupported, MissingData) as reason:
            pytest.skip(str(reason))
        except Exception as error:
            error.add_note(f"To fix it: {self.fix}")
            raise

    def get_outcome(self) -> Outcome:
        names = self.plugin.spec, self.function.__name__
        try:
            self.run_check()
        except (Unsupported, MissingData) as reason:
            return Outcome(*names, "skipped", str(reason))
        except Exception as error:
            message = str(error) if type(error) is AssertionError else format_error(error)
            return Outcome(*names, "failed", message, self.fix)
        return Outcome(*names, "passed")


def check(*plugins: Choice, plugin: Iterable[str | Path] = ()) -> Iterator[Outcome]:
    """Check `plugins`, given as specs, classes, instances or "all". `plugin` has files to load."""
    registry = load_registry(plugin)
    for case in collect_cases(plugins, registry):
        yield case.get_outcome()
    if "all" in plugins:
        for message in registry.load_errors:
            yield Outcome(message.split()[0], "loads", "failed", message, "Fix or uninstall it.")


def parametrize_with_checks(*plugins: Choice) -> Any:
    """Decorate `def test_conforms(check): check()` to generate one test for each check."""
    return pytest.mark.parametrize("check", collect_cases(plugins, load_registry()), ids=str)


def collect_cases(choices: Iterable[Choice], registry: Registry) -> list[CheckCase]:
    plugins = [plugin for choice in choices for plugin in build_plugins(choice, registry)]
    return [CheckCase(plugin, each, registry) for plugin in plugins for each in CHECKS[plugin.kind]]


def build_plugins(choice: Any, registry: Registry) -> list[Plugin]:
    """A required `rate` gets `EXAMPLE_RATE`. "all" omits plugins with other required parameters."""
    if isinstance(choice, str) and normalise_name(choice) == "all":
        plugin_types = (entry.plugin for kind in CHECKS for entry in registry.list_entries(kind))
        return [
            plugin
            for plugin_type in plugin_types
            if {*plugin_type.get_required_names()} <= {"rate"}
            for plugin in build_plugins(plugin_type, registry)
        ]
    if (
        isinstance(choice, type)
        and issubclass(choice, Plugin)
        and choice.get_required_names() == ["rate"]
    ):
        choice = choice(rate=EXAMPLE_RATE)
    if not isinstance(choice, str):
        return [registry.build_plugin(getattr(choice, "kind", "plugin"), choice)]
    spec = Spec.parse(choice)
    kinds = [kind for kind in CHECKS if registry.find_entries(kind, spec.name)]
    if not kinds:
        raise registry.make_unknown_name_error("plugin", spec.name, registry.entries)
    if spec.value is None and not spec.parameters:
        return [
            plugin
            for kind in kinds
            for plugin in build_plugins(registry.find_type(kind, spec.name), registry)
        ]
    return [registry.build_plugin(kind, choice) for kind in kinds]
