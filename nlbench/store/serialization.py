"""Serializes plugins and tasks, including classes that a script or a notebook defines."""

import io
import operator
import sys
import types
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, ClassVar, ForwardRef, Never, TypeAliasType, get_origin

import cloudpickle

from nlbench.annotations import expand_aliases, find_undefined_name, read_annotations


class Pickler(cloudpickle.Pickler):
    """Adds support for `lazy` imports, deferred annotations and `type` aliases."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, TypeAliasType) and value.__module__ == "__main__":
            return reduce_to(value.__value__)
        if isinstance(value, ForwardRef):  # Its state would include all of its module's globals.
            return reduce_to(Any)
        if isinstance(value, types.LazyImportType):  # resolve_lazy_imports could not import it.
            return FailedImport, (repr(value),)
        if isinstance(value, types.FunctionType):
            resolve_lazy_imports(value)
        try:
            reduced = super().reducer_override(value)
            # cloudpickle drops a class's deferred annotations, and so a plugin's parameters.
            if (
                reduced is NotImplemented
                or not isinstance(value, type)
                or not read_annotations(value)
            ):
                return reduced
        except NameError:  # A function's annotation is imported under TYPE_CHECKING.
            pass
        value.__annotations__ = evaluate_annotations(value)
        return super().reducer_override(value)


class FailedImport:
    """Replaces a `lazy` import of a module that is not installed. Only using it is an error."""

    def __init__(self, description: str) -> None:
        self.description = description

    def __call__(self, *arguments: Any, **options: Any) -> Never:
        raise ImportError(f"{self.description} could not be imported")

    __getattr__ = __call__


def reduce_to(replacement: Any) -> tuple[Any, ...]:
    """A reduce value that unpickles as `replacement`."""
    return operator.getitem, ([replacement], 0)


def evaluate_annotations(owner: Any) -> dict[str, Any]:
    """A type that is undefined at run time becomes `Any`."""
    annotations = read_annotations(owner)
    for name, annotation in annotations.items():
        is_constant = get_origin(annotation) is ClassVar
        fallback = ClassVar if is_constant else Any
        annotations[name] = (
            fallback if find_undefined_name(annotation) else expand_aliases(annotation)
        )
    return annotations


def resolve_lazy_imports(function: types.FunctionType) -> None:
    names, namespace = set(find_referenced_names(function.__code__)), function.__globals__
    for name in names & namespace.keys():
        if isinstance(proxy := namespace[name], types.LazyImportType):
            with suppress(ImportError):
                namespace[name] = proxy.resolve()
        if function.__module__ == "__main__":
            import_lazy_submodules(namespace[name], names)


def import_lazy_submodules(package: object, names: set[str]) -> None:
    """`lazy import a.b` defers `b` even once `a` is resolved, and a worker would not know of it."""
    if isinstance(package, types.ModuleType):
        for name in names:
            qualified = f"{package.__name__}.{name}"
            if any(f"{each}.".startswith(f"{qualified}.") for each in sys.lazy_modules):
                import_lazy_submodules(getattr(package, name, None), names)


def find_referenced_names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from find_referenced_names(constant)


def serialize_object(value: object) -> bytes:
    Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()
