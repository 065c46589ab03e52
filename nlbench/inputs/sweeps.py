"""`--sweep NAME.KEY=VALUES`: replaces a plugin by one copy for each value of a parameter."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from nlbench.api import Plugin, Recipe
from nlbench.errors import UsageError
from nlbench.inputs.suite import convert_to_list
from nlbench.registry.pipeline import Pipeline
from nlbench.registry.registry import Registry
from nlbench.specs import Spec, flatten_table, format_value, normalise_name

MAX_COMBINATIONS = 1000


@dataclass(frozen=True)
class Sweep:
    target: str
    """A plugin's name, or a kind of plugin such as `noise`."""
    key: str
    values: tuple[Any, ...]

    @property
    def name(self) -> str:
        return f"{self.target}.{self.key}"

    def is_target(self, plugin_type: type[Plugin]) -> bool:
        """A kind matches only the plugins that have the parameter, as `none` has no `rate`."""
        if self.target in map(normalise_name, (plugin_type.name, *plugin_type.aliases)):
            return True
        return self.target == plugin_type.kind and self.key in plugin_type.get_fields()


@dataclass
class Sweeper:
    """Expands the plugins of one grid, and records each result for the sensitivity figure."""

    sweeps: list[Sweep]
    registry: Registry
    points: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        if math.prod(len(sweep.values) for sweep in self.sweeps) > MAX_COMBINATIONS:
            raise UsageError(f"the sweeps have more than {MAX_COMBINATIONS} combinations of values")

    def build_plugins(self, kind: str, choice: Any) -> list[Any]:
        """A sweep may supply a required parameter, as for `--noise uniform`."""
        if isinstance(choice, str) and (spec := Spec.parse(choice)).value is None:
            for entry, sweep in product(self.registry.find_entries(kind, spec.name), self.sweeps):
                if sweep.is_target(entry.plugin) and sweep.key in entry.plugin.get_required_names():
                    spec = replace(spec, parameters={sweep.key: sweep.values[0], **spec.parameters})
                    choice = str(spec)
        return self.expand_plugin(self.registry.build_plugin(kind, choice))

    def expand_plugin(self, plugin: Plugin) -> list[Any]:
        variants = [
            (self.apply_values(plugin, each), each) for each in self.list_combinations([plugin])
        ]
        for variant, assigned in variants:
            base = "" if isinstance(plugin, Recipe) else self.format_base(plugin, assigned)
            self.record_points(plugin.kind, variant.spec, base, [variant], assigned)
        return [variant for variant, _ in variants]

    def expand_pipeline(self, pipeline: Pipeline) -> list[Pipeline]:
        variants = []
        for assigned in self.list_combinations(pipeline.parts):
            training, classifier = (
                self.apply_values(part, assigned) if part else None
                for part in (pipeline.training, pipeline.classifier)
            )
            variants.append(variant := replace(pipeline, training=training, classifier=classifier))
            self.record_points("method", variant.spec, pipeline.spec, variant.parts, assigned)
        return variants

    def list_combinations(self, plugins: Iterable[Plugin]) -> list[dict[Sweep, Any]]:
        types = list(map(type, plugins))
        sweeps = [sweep for sweep in self.sweeps if any(map(sweep.is_target, types))]
        return [
            dict(zip(sweeps, values, strict=True))
            for values in product(*(s.values for s in sweeps))
        ]

    def apply_values(self, plugin: Any, assigned: dict[Sweep, Any]) -> Any:
        changes = {sweep.key: v for sweep, v in assigned.items() if sweep.is_target(type(plugin))}
        if not changes:
            return plugin
        changed = (
            plugin.override(changes) if isinstance(plugin, Recipe) else plugin.clone(**changes)
        )
        return self.registry.build_plugin(plugin.kind, changed)

    def format_base(self, plugin: Plugin, assigned: dict[Sweep, Any]) -> str:
        """The plugin's spec without the swept parameters."""
        if plugin.kind == "dataset":  # Its name may be a path.
            return plugin.spec
        names = set(plugin.get_changed_names()) - {sweep.key for sweep in assigned}
        return str(Spec(plugin.name, None, plugin.flatten_parameters(names)))

    def record_points(
        self, column: str, spec: str, base: str, parts: list[Any], assigned: dict[Sweep, Any]
    ) -> None:
        """A series is what stays fixed along one line of the figure."""
        for sweep, text in assigned.items():
            others = [
                f"{other.key}={format_value(v)}" for other, v in assigned.items() if other != sweep
            ]
            parameters = next(part for part in parts if sweep.is_target(type(part))).parameters
            value = parameters.get(sweep.key, text)
            self.points.append(
                {
                    "sweep": sweep.name,
                    "column": column,
                    "spec": spec,
                    "series": ":".join(filter(None, [base, *others])),
                    "value": value if type(value) in (int, float) else format_value(value),
                }
            )

    def validate_all_applied(self) -> None:
        applied = {point["sweep"] for point in self.points}
        for sweep in (sweep for sweep in self.sweeps if sweep.name not in applied):
            raise UsageError(
                f"--sweep {sweep.name} matches nothing in this run; list {sweep.target} among its "
                f"plugins, and check that it has a parameter {sweep.key}"
            )


def parse_sweeps(settings: Any) -> list[Sweep]:
    """From `decode.alpha=1,2,4`, a list of such texts, or a table of names and lists."""
    if isinstance(settings, Mapping):
        items = list(flatten_table(settings).items())
    else:
        texts = settings if isinstance(settings, list | tuple) else [settings] * bool(settings)
        items = [(name, values) for name, _, values in (str(text).partition("=") for text in texts)]
    sweeps = []
    for name, values in items:
        target, _, key = name.strip().partition(".")
        if not (key and (values := convert_to_list(values))):
            raise UsageError(
                f"--sweep {name}: write it as NAME.KEY=VALUES, as in decode.alpha=1,2,4"
            )
        sweeps.append(Sweep(normalise_name(target), key.lower().replace("-", "_"), tuple(values)))
    if len({sweep.name for sweep in sweeps}) < len(sweeps):
        raise UsageError("--sweep names one parameter twice; give all its values at once")
    return sweeps
