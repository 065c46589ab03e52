"""Derives a plugin's parameters from its annotations, and validates values for them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, cast, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic.fields import FieldInfo

from nlbench.annotations import expand_aliases, find_undefined_name, read_annotations
from nlbench.errors import UsageError, make_unknown_name_error
from nlbench.specs import Spec, format_value, normalise_name

if TYPE_CHECKING:
    from nlbench.api.plugin import Plugin

SCHEMA_CONFIG = ConfigDict(
    allow_inf_nan=False,
    arbitrary_types_allowed=True,
    protected_namespaces=(),
    # Specs and clones use attribute names, and would otherwise leave an aliased field unset.
    validate_by_name=True,
    validate_by_alias=False,
)


@dataclass(frozen=True)
class Reference:
    """Marks a text parameter as the specs of other plugins of this `kind`, joined by `+`."""

    kind: str


@dataclass(frozen=True)
class OmittedAt:
    """Marks a parameter that was added to an existing plugin, as in `Annotated[int, OmittedAt(1)]`.

    `value` gives the earlier behaviour. At that value the fingerprint omits the parameter, so
    earlier rows still count.
    """

    value: Any


class Parameters(dict[str, Any]):
    """Validated values, by name."""

    explicit_names: frozenset[str]
    """The parameters that the caller set, even if to their defaults."""
    defaults: dict[str, Any]
    """The declared defaults, overridden by the chosen preset."""


def cache_by_class[F: Callable](function: F) -> F:
    """The result is cached outside the class, which may be serialized by value for a worker."""
    return cast(F, cache(function))  # Keeps the signature, which type checkers lose otherwise.


def find_marker[Marker](field: FieldInfo, marker_type: type[Marker]) -> Marker | None:
    return next((each for each in field.metadata if isinstance(each, marker_type)), None)


@cache_by_class
def read_declared_fields(plugin_type: type) -> dict[str, tuple[Any, Any]]:
    """The (type, default) of each annotated class attribute that has a value."""
    constants, fields = set(), {}
    for base in reversed(plugin_type.__mro__):
        for key, annotation in read_annotations(base).items():
            if ClassVar in (annotation, get_origin(annotation)) or key.startswith("_"):
                constants.add(key)
            elif key in vars(base) and key not in constants:
                if undefined := find_undefined_name(annotation):
                    raise UsageError(
                        f"{plugin_type.__name__}.{key} has a value, which makes it a parameter, "
                        f"and its type {undefined} is undefined at run time; import the type "
                        "outside TYPE_CHECKING, or remove the value to make it state"
                    )
                if isinstance(getattr(plugin_type, key), OmittedAt):
                    raise UsageError(f"{plugin_type.__name__}: write `{key}: Annotated[TYPE, OmittedAt(VALUE)] = DEFAULT`")
                fields[key] = (expand_aliases(annotation), getattr(plugin_type, key))
    return fields


def get_declaration(plugin_type: type, name: str) -> Any:
    """A class attribute such as `presets`; None if it is absent or is an ordinary parameter."""
    return None if name in read_declared_fields(plugin_type) else getattr(plugin_type, name, None)


@cache_by_class
def build_schema(plugin_type: type[Plugin]) -> type[BaseModel]:
    if is_dataclass(plugin_type):
        raise UsageError(
            f"remove @dataclass from {plugin_type.__name__}: nlbench provides its __init__"
        )
    declared = read_declared_fields(plugin_type)
    # The first operand fixes the order, and the last lets a declared field replace an implied one.
    fields: dict[str, Any] = declared | plugin_type.get_implied_fields() | declared
    return create_model(plugin_type.__name__, __config__=SCHEMA_CONFIG, **fields)


def normalise_parameters(
    plugin_type: type[Plugin], given: Mapping[str, Any], defaults: Mapping[str, Any]
) -> dict[str, Any]:
    """Spell keys and choices as declared, and fold `target.train=N` into the spec `target`."""
    fields, parameters = plugin_type.get_fields(), dict[str, Any]()
    keys = {normalise_name(key): key for key in fields} | {key: key for key in fields}
    # Shorter keys first, so that a spec is set before the keys that are folded into it.
    for name, value in sorted(given.items(), key=lambda item: item[0].count(".")):
        outer_name, _, inner_key = name.rpartition(".")
        if key := keys.get(name, keys.get(normalise_name(name))):
            parameters[key] = normalise_choice(fields[key].annotation, value)
        elif (key := keys.get(normalise_name(outer_name))) and find_marker(fields[key], Reference):
            if not (outer := parameters.get(key, defaults.get(key))):
                raise UsageError(f"{plugin_type.name} sets {name}, so it needs {key}=NAME too")
            spec = Spec.parse(outer)
            parameters[key] = str(replace(spec, parameters={**spec.parameters, inner_key: value}))
        else:
            raise make_unknown_parameter_error(plugin_type, name)
    return parameters


def make_unknown_parameter_error(plugin_type: type[Plugin], name: str) -> UsageError:
    known = [key for key in plugin_type.get_fields() if ("." in key) == ("." in name) or key == f"recipe.{name}"]
    error = make_unknown_name_error(f"{plugin_type.name} parameter", name, known)
    if name in vars(plugin_type) or name in read_annotations(plugin_type):
        return UsageError(f"{error} (a parameter needs both a type annotation and a default)")
    return error


def normalise_choice(annotation: Any, value: Any) -> Any:
    choices = get_args(annotation) if get_origin(annotation) is Literal else ()
    spellings = {normalise_name(format_value(choice)): choice for choice in choices}
    if type(None) in get_args(annotation):
        spellings["none"] = None
    return spellings.get(normalise_name(value), value) if isinstance(value, str) else value


def resolve_parameters(plugin_type: type[Plugin], given: Mapping[str, Any]) -> Parameters:
    """Validate `given`, on top of the preset that it names and of the defaults."""
    defaults = {
        key: field.get_default(call_default_factory=True)
        for key, field in plugin_type.get_fields().items()
        if not field.is_required()
    }
    preset = normalise_parameters(
        plugin_type, plugin_type.get_preset(given.get("preset")), defaults
    )
    explicit = normalise_parameters(plugin_type, given, defaults | preset)
    validated = validate_parameters(plugin_type, preset | explicit)
    # A method's `recipe.KEY` that is not set is no parameter: the cell's recipe decides.
    resolved = Parameters({k: v for k, v in validated.items() if "." not in k or v is not None})
    resolved.explicit_names = frozenset(explicit)
    resolved.defaults = defaults | preset | {k: validated[k] for k in preset if k not in explicit}
    return resolved


def validate_parameters(plugin_type: type[Plugin], values: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return dict(build_schema(plugin_type)(**values))
    except ValidationError as error:
        problem = error.errors()[0]
    name, key = plugin_type.name, str(problem["loc"][0])
    description = plugin_type.get_fields()[key].description
    hint = f" ({key}: {description})" if description else ""
    if problem["type"] == "missing":
        raise UsageError(f"{name} needs a value for {key}, as in {name}:{key}=VALUE{hint}")
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    raise UsageError(
        f"{name}: {key}={format_value(problem['input'])} is not allowed: {reason}{hint}"
    )
