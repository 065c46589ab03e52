"""Turns specs into plugins with validated parameters."""

import inspect
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nlbench.api import Classifier, OwnDataset, Plugin, PostHocMethod, TrainingMethod
from nlbench.errors import MissingData, UsageError, make_unknown_name_error
from nlbench.registry.pipeline import Pipeline
from nlbench.registry.validation import validate_plugin
from nlbench.specs import BASELINE, Spec, normalise_name, split_composition

type Choice = str | Mapping[str, Any] | Plugin | type[Plugin]
"""A spec, as text or as a table, or the plugin itself."""


@dataclass(frozen=True)
class RegisteredPlugin:
    plugin: type[Plugin]
    package: str


@dataclass(frozen=True)
class Registry:
    entries: Sequence[RegisteredPlugin]
    load_errors: Sequence[str] = ()

    def list_entries(self, kind: str) -> list[RegisteredPlugin]:
        entries = (entry for entry in self.entries if entry.plugin.kind == kind)
        return sorted(entries, key=lambda entry: entry.plugin.name)

    def find_entries(self, kind: str, name: str) -> list[RegisteredPlugin]:
        return [
            entry
            for entry in self.list_entries(kind)
            if normalise_name(name)
            in map(normalise_name, (entry.plugin.name, *entry.plugin.aliases))
        ]

    def find_type(self, kind: str, name: str) -> type[Plugin]:
        entries = self.find_entries(kind, name)
        if not entries:
            raise self.make_unknown_name_error(kind, name, self.list_entries(kind))
        if len(entries) > 1:
            origins = (f"{each.plugin.__qualname__} from {each.package}" for each in entries)
            raise UsageError(
                f"the {kind} name '{name}' belongs to both {' and '.join(origins)}; "
                "rename or uninstall one"
            )
        return entries[0].plugin

    def make_unknown_name_error(
        self, kind: str, name: str, entries: Iterable[RegisteredPlugin]
    ) -> UsageError:
        """A name may be unknown because its package did not load, so the message says which."""
        error = make_unknown_name_error(kind, name, (entry.plugin.name for entry in entries))
        hints = [f"[{each}]" for each in self.load_errors]
        if not str(error).endswith("?"):
            hints.append("(a plugin in a file needs --plugin FILE)")
        return UsageError(" ".join([str(error), *hints]))

    def warn_of_load_errors(self) -> None:
        for message in self.load_errors:
            warnings.warn(message, stacklevel=3)

    def build_plugin(self, kind: str, choice: Choice) -> Any:
        if kind == "dataset" and (own := self.build_own_dataset(choice)):
            return own
        changes = {}
        if isinstance(choice, str | Mapping):
            spec = Spec.parse(choice)
            plugin_type = self.find_type(kind, spec.name)
            plugin = plugin_type(**name_bare_value(plugin_type, spec))
        else:
            plugin_type = choice if inspect.isclass(choice) else type(choice)
            if getattr(plugin_type, "kind", None) != kind:
                raise UsageError(f"{choice!r} is not a {kind}")
            validate_plugin(plugin_type)
            plugin = choice if isinstance(choice, Plugin) else plugin_type()
            # An attribute that was assigned after construction sets its parameter too.
            assigned = {key: getattr(plugin, key) for key in plugin.parameters}
            changes = {k: v for k, v in assigned.items() if v is not plugin.parameters[k]}
        for key, referenced_kind in plugin.get_references().items():
            text = changes.get(key, plugin.parameters[key])
            canonical = "+".join(each.spec for each in self.build_plugins(referenced_kind, text))
            if canonical != text:
                changes[key] = canonical
        return plugin.clone(**changes)

    def build_plugins(self, kind: str, text: str) -> list[Any]:
        """The plugins of specs that are joined by `+`."""
        return [self.build_plugin(kind, part) for part in self.split_specs(kind, text) if text]

    def build_references(self, plugin: Plugin, kind: str) -> dict[str, list[Any]]:
        """For each spec in the plugin's parameters that names this `kind`, the plugins named."""
        specs = (
            plugin.parameters[k] for k, each in plugin.get_references().items() if each == kind
        )
        return {spec: self.build_plugins(kind, spec) for spec in specs}

    def build_own_dataset(self, choice: Any, **parameters: Any) -> OwnDataset | None:
        """The reader of a path, arrays or a data frame. A plugin's name comes before a path."""
        if isinstance(choice, Plugin | type):
            return None
        source = choice
        if isinstance(choice, str) or (isinstance(choice, Mapping) and "name" in choice):
            spec = Spec.parse(choice)
            source, parameters = Path(spec.name).expanduser(), {**spec.parameters, **parameters}
            is_path = source.suffix or len(source.parts) > 1 or source.exists()
            if self.find_entries("dataset", spec.name) or not is_path:
                return None
            if spec.value is not None:
                raise UsageError(f"'{spec}': write '{spec.value}' as key=value")
        if isinstance(source, Path) and not source.exists():
            raise MissingData(f"there is no file or directory {source}")
        for reader in (entry.plugin for entry in self.list_entries("dataset")):
            if issubclass(reader, OwnDataset) and reader.claims(source):
                if isinstance(source, Path):
                    is_shadowed = bool(self.find_entries("dataset", str(source)))
                    source = "./" * is_shadowed + source.as_posix()
                return reader(source=source, **parameters)
        raise UsageError(
            f"{source if isinstance(source, Path) else type(source).__name__} is not a dataset: "
            "give an image directory, a table (.csv, .tsv, .jsonl or .parquet, also compressed), "
            "a .npz file, arrays or a data frame"
        )

    def split_specs(self, kind: str, text: str) -> list[str]:
        def is_name(name: str) -> bool:
            is_path = kind == "dataset" and bool(name) and Path(name).expanduser().exists()
            return is_path or bool(self.find_entries(kind, name))

        return split_composition(text, is_name)

    def build_pipeline(self, choice: Choice | tuple[Choice, Choice]) -> Pipeline:
        parts: list[Choice] = list(choice) if isinstance(choice, tuple) else [choice]
        if isinstance(choice, str):
            parts = list(self.split_specs("method", choice))
            first, plus, rest = (name := Spec.parse(str(parts[0])).name).partition("+")
            if (
                plus
                and self.find_entries("method", first)
                and not self.find_entries("method", name)
            ):
                self.find_type("method", rest)  # Raises for the misspelt half of `decode+rgo`.
        match [self.build_plugin("method", part) for part in parts]:
            case [TrainingMethod() as training]:
                return Pipeline(training, None)
            case [PostHocMethod() as classifier]:
                return Pipeline(self.build_plugin("method", BASELINE), classifier)
            case [Classifier() as classifier]:
                return Pipeline(None, classifier)
            case [TrainingMethod() as training, Classifier() as classifier]:
                return Pipeline(training, classifier)
        raise UsageError(
            f"'{choice}' does not compose: write a training method, +, then a post-hoc or "
            "standalone one"
        )


def name_bare_value(plugin_type: type[Plugin], spec: Spec) -> Mapping[str, Any]:
    """A spec's parameters, with its bare value assigned to the plugin's first parameter."""
    if spec.value is None:
        return spec.parameters
    first = next((name for name in plugin_type.get_fields() if "." not in name), None)
    if first is None:
        raise UsageError(f"'{spec}': {plugin_type.name} takes no parameters")
    if first in spec.parameters:
        raise UsageError(f"'{spec}' gives {first} twice")
    return {first: spec.value, **spec.parameters}
