"""What every plugin has: a name, a summary and validated parameters."""

import inspect
import re
import time
from collections.abc import Collection, Mapping
from typing import Any, ClassVar, Self

import pluggy
from pydantic.fields import FieldInfo

from nlbench.api.parameters import (
    OmittedAt,
    Reference,
    build_schema,
    find_marker,
    resolve_parameters,
)
from nlbench.specs import Spec, expand_nested_spec, flatten_table, format_value

API_VERSION = 1
"""What a package's `NLBENCH_API` must equal."""
PROTOCOL_VERSION = 1
"""Raised when a change to the core changes results. Rows of different versions never pair."""
CITATION = re.compile(r"\s*\(([^()]*\b\d{4})\)")

hookimpl = pluggy.HookimplMarker("nlbench")


class Plugin:
    """An annotated class attribute with a value is a parameter; one without is state.

    The docstring's first paragraph is the summary, with any citation in parentheses. A class may
    declare a `version`, which then identifies its rows instead of its source.
    """

    kind: ClassVar[str]
    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    defined_at: ClassVar[float]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.defined_at = time.time()
        if "name" in vars(cls) and "aliases" not in vars(cls) and hasattr(super(cls, cls), "name"):
            cls.aliases = ()  # They belong to the named base.

    def __init__(self, /, **parameters: Any) -> None:
        self.parameters = resolve_parameters(type(self), parameters)
        vars(self).update(self.parameters)

    @classmethod
    def get_implied_fields(cls) -> dict[str, tuple[Any, Any]]:
        """The (type, default) of each parameter that follows from other declarations."""
        return {}

    @classmethod
    def get_preset(cls, name: Any) -> Mapping[str, Any]:
        """The parameters that `preset=name` stands for."""
        return {}

    @classmethod
    def get_fields(cls) -> dict[str, FieldInfo]:
        """The parameters, required ones first. A spec's bare value goes to the first."""
        fields = build_schema(cls).model_fields.items()
        return dict(sorted(fields, key=lambda item: not item[1].is_required()))

    @classmethod
    def get_required_names(cls) -> list[str]:
        return [name for name, field in cls.get_fields().items() if field.is_required()]

    @classmethod
    def parse_docstring(cls) -> tuple[str, str]:
        """The summary and the citation."""
        paragraph = " ".join(inspect.cleandoc(cls.__doc__ or "").split("\n\n")[0].split())
        return CITATION.sub("", paragraph), "; ".join(CITATION.findall(paragraph))

    def clone(self, /, **changes: Any) -> Self:
        """A new instance with the same parameters, except for `changes`, and with no state."""
        names = {*self.parameters.explicit_names, *self.get_changed_names()}
        return type(self)(**{name: self.parameters[name] for name in names} | changes)

    def get_changed_names(self) -> list[str]:
        """The parameters that are required or differ from their defaults."""
        defaults = self.parameters.defaults
        return [k for k, v in self.parameters.items() if k not in defaults or v != defaults[k]]

    def get_references(self) -> dict[str, str]:
        """The kind of plugin that each spec-valued parameter names."""
        markers = {key: find_marker(field, Reference) for key, field in self.get_fields().items()}
        return {key: marker.kind for key in self.parameters if (marker := markers[key])}

    def get_identifying_parameters(self) -> dict[str, Any]:
        """All parameters, except those at their `OmittedAt` value."""
        markers = {key: find_marker(field, OmittedAt) for key, field in self.get_fields().items()}
        return {
            key: value
            for key, value in self.parameters.items()
            if not (marker := markers[key]) or value != marker.value
        }

    def flatten_parameters(self, names: Collection[str]) -> dict[str, Any]:
        """These parameters in their declared order, with nested specs as dotted keys."""
        references = self.get_references()
        return flatten_table(
            {
                key: expand_nested_spec(self.parameters[key])
                if key in references
                else self.parameters[key]
                for key in self.get_fields()
                if key in names
            }
        )

    def format_spec(self, included_names: Collection[str] = ()) -> str:
        """The spec with the changed parameters, and with `included_names` even at defaults."""
        bare_names = self.get_required_names()[:1]
        bare_value = format_value(self.parameters[bare_names[0]]) if bare_names else None
        keyed_names = {*self.get_changed_names(), *included_names}.difference(bare_names)
        return str(Spec(self.name, bare_value, self.flatten_parameters(keyed_names)))

    @property
    def spec(self) -> str:
        """The canonical spec, with defaults left out."""
        return self.format_spec()

    def __repr__(self) -> str:
        return f"<{self.kind} {self.spec}>"
