"""Reads a plugin class's annotations, whichever Python syntax they use."""

import annotationlib
from annotationlib import Format, ForwardRef
from typing import Annotated, Any, TypeAliasType, Union, get_args, get_origin


def read_annotations(owner: type) -> dict[str, Any]:
    """The class's own annotations. A name imported under `TYPE_CHECKING` stays a `ForwardRef`."""
    annotations = annotationlib.get_annotations(owner, format=Format.FORWARDREF)
    return {
        key: ForwardRef(value, owner=owner).evaluate(format=Format.FORWARDREF)
        if isinstance(value, str)
        else value
        for key, value in annotations.items()
    }


def expand_aliases(annotation: Any) -> Any:
    """Replace each `type` alias at the top level, in a union or in `Annotated` by its value."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        return expand_aliases(annotation.__value__)
    if isinstance(origin, TypeAliasType):
        return expand_aliases(origin.__value__[arguments])
    if origin is Union:
        return Union[*map(expand_aliases, arguments)]
    if origin is Annotated:
        return Annotated[expand_aliases(arguments[0]), *arguments[1:]]
    return annotation


def find_undefined_name(annotation: Any) -> str | None:
    if isinstance(annotation, ForwardRef):
        try:
            annotation.evaluate()
        except NameError:
            return annotation.__forward_arg__
    return next(filter(None, map(find_undefined_name, get_args(annotation))), None)
