"""The syntax of specs, `name[:value][:key=value]...`, apart from what the names mean."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from nlbench.errors import UsageError

BASELINE = "ce"
DEFAULT_EVALUATION = "test"
"""The evaluation that reports `accuracy`, and that a row without an evaluation belongs to."""

# Any colon but a drive letter's, as in matrix:C:\noise.csv.
SEPARATOR = re.compile(r"(?<!^[A-Za-z])(?<![:=+][A-Za-z]):|:(?![\\/])")


@dataclass(frozen=True)
class Spec:
    """A plugin's name, with its bare value and its parameters, all as the user gave them."""

    name: str
    value: str | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, spec: str | Mapping[str, Any]) -> Spec:
        """Read a spec from text or from a suite file's table."""
        if isinstance(spec, Mapping):
            if "name" not in spec:
                raise UsageError(f"the table {dict(spec)} needs a name")
            parameters = flatten_table(spec)
            return cls(str(parameters.pop("name")), None, parameters)
        name, *parts = (part.strip() for part in SEPARATOR.split(spec))
        value = parts.pop(0) if parts and "=" not in parts[0] else None
        parameters = {}
        for part in parts:
            key, equals, setting = (piece.strip() for piece in part.partition("="))
            if not equals:
                raise UsageError(f"'{spec}': write '{part}' as key=value")
            if key.lower() in parameters:
                raise UsageError(f"'{spec}' gives {key} twice")
            parameters[key.lower()] = setting
        return cls(name, value, parameters)

    def __str__(self) -> str:
        bare = [] if self.value is None else [self.value]
        keyed = [f"{key}={format_value(value)}" for key, value in self.parameters.items()]
        return ":".join([self.name, *bare, *keyed])


def flatten_table(table: Mapping[str, Any]) -> dict[str, Any]:
    """Turn `target = {name = "mnist", train = 100}` into `target` and `target.train`."""
    flat = {}
    for key, value in table.items():
        if isinstance(value, Mapping):
            for inner, setting in flatten_table(value).items():
                flat[key if inner == "name" else f"{key}.{inner}"] = setting
        else:
            flat[key] = value
    return flat


def expand_nested_spec(text: str) -> dict[str, Any]:
    """A spec as a table, whose keys `flatten_table` can prefix with the outer parameter's name."""
    if "+" in text.partition("=")[2]:
        raise UsageError(f"'{text}': of specs that are joined by +, only the last takes parameters")
    inner = Spec.parse(text)
    return {"name": str(Spec(inner.name, inner.value)), **inner.parameters}


def format_value(value: Any) -> str:
    """A parameter's value, as a spec writes it."""
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def normalise_name(name: str) -> str:
    """Names ignore case and the choice of hyphen or underscore."""
    return name.strip().lower().replace("_", "-")


def split_composition(text: str, is_name: Callable[[str], bool]) -> list[str]:
    """Split at each `+` that precedes a name, which leaves `1e+3` and `coteaching+` whole."""
    parts: list[str] = []
    for piece in text.split("+"):
        if not parts or is_name(SEPARATOR.split(piece)[0]):
            parts.append(piece)
        else:
            parts[-1] += f"+{piece}"
    return parts
