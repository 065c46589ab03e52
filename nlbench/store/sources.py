"""Finds the source code that a plugin's results depend on."""

import ast
import hashlib
import importlib.util
import re
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from nlbench.errors import UsageError

NUMERICAL_LIBRARIES = {
    "torch": "torch",
    "torchvision": "torchvision",
    "numpy": "numpy",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
}
DYNAMIC_IMPORT_CALLS = {
    "import_module",
    "__import__",
    "exec",
    "spec_from_file_location",
    "run_path",
}

# For each already imported module: which import it was, and the digest of its source at the time.
import_records: dict[str, tuple[object, str]] = {}


class UntraceableError(Exception):
    """Some of the code has no source file, or is chosen while the program runs."""


@dataclass
class Sources:
    """Digests of the files that some modules import, however indirectly.

    Their own packages and all code that is not installed count by source, the rest by release.
    """

    files: dict[Path, str] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)
    modules: dict[str, Path] = field(default_factory=dict)

    @classmethod
    def trace(
        cls, modules: Iterable[str], imported_at: float, skipped: Iterable[str] = (), is_own_only: bool = False
    ) -> Sources:
        """Follow imports, `lazy` ones too, except into `skipped`.

        `is_own_only` ignores all other packages.
        """
        sources, queue = cls(), list(modules)
        own, seen = {name.partition(".")[0] for name in queue}, set(skipped)
        while queue:
            if (name := queue.pop()) in seen:
                continue
            seen.add(name)
            top = name.partition(".")[0]
            if top not in own:
                if (
                    is_own_only
                    or top in sys.stdlib_module_names
                    or top in NUMERICAL_LIBRARIES
                    or top == "nlbench"
                ):
                    continue
                if (file := find_source_file(top)) and is_installed(file):
                    sources.libraries[top] = hash_release(top)
                    continue
            if path := find_source_file(name):
                sources.modules[name], sources.files[path] = path, hash_source_file(path)
                validate_not_edited(name, path, sources.files[path], imported_at)
                queue += list_imports(path, name)
        return sources


def is_installed(file: Path) -> bool:
    """Whether a top-level module is in a directory that an installer manages."""
    return any(file.parents[file.stem == "__init__"].glob("*.dist-info"))


def find_module_spec(name: str) -> ModuleSpec | None:
    """A module's spec, without running its package."""
    parent = name.rpartition(".")[0]
    if not parent:
        return importlib.util.find_spec(name)
    package = find_module_spec(parent)
    search_path = package and package.submodule_search_locations
    return PathFinder.find_spec(name, list(search_path)) if search_path else None


def find_source_file(name: str) -> Path | None:
    if name in sys.modules:
        origin = getattr(sys.modules[name], "__file__", None)
        if not (origin or hasattr(sys.modules[name], "__path__")) or name == "__main__":
            raise UntraceableError(name)
    else:
        origin = getattr(find_module_spec(name), "origin", None)
    if origin and not Path(origin).is_file():
        raise UntraceableError(name)
    return Path(origin) if origin else None


@cache
def parse_source(source: bytes) -> tuple[ast.Module, str]:
    tree = ast.parse(source)
    return tree, hashlib.sha256(repr(convert_syntax_tree(tree)).encode()).hexdigest()


def convert_syntax_tree(node: object) -> object:
    """The syntax tree without docstrings and empty fields: the same in every Python version."""
    if isinstance(node, ast.AST):
        fields = [
            (key, convert_syntax_tree(value))
            for key, value in ast.iter_fields(node)
            # A later Python may add a field, which is empty or 0 for today's syntax.
            if value not in (None, []) and (value != 0 or isinstance(node, ast.Constant))
        ]
        return type(node).__name__, fields
    if isinstance(node, list):
        return [convert_syntax_tree(item) for item in node if not is_docstring(item)]
    return node


def is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def hash_source_file(path: Path) -> str:
    """Comments, docstrings, layout and line endings do not count."""
    content = path.read_bytes()
    return parse_source(content)[1] if path.suffix == ".py" else hashlib.sha256(content).hexdigest()


def list_imports(path: Path, name: str) -> Iterator[str]:
    if path.suffix != ".py":
        return
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    for node in ast.walk(parse_source(path.read_bytes())[0]):
        match node:
            case ast.Import(names):
                for alias in names:
                    yield from {alias.name, alias.name.partition(".")[0]}
            case ast.ImportFrom(module, names, level):
                base = importlib.util.resolve_name("." * level + (module or ""), package)
                for alias in names:
                    inner = f"{base}.{alias.name}"
                    is_module = base not in sys.modules or hasattr(sys.modules[base], "__path__")
                    is_known = base.partition(".")[0] in {
                        *sys.stdlib_module_names,
                        *NUMERICAL_LIBRARIES,
                    }
                    yield inner if is_module and not is_known and find_module_spec(inner) else base
            case ast.Call(ast.Name(called) | ast.Attribute(attr=called)) if (
                called in DYNAMIC_IMPORT_CALLS
            ):
                raise UntraceableError(name)
            case ast.Attribute(ast.Name("sys"), "path") if not name.startswith("nlbench."):
                raise UntraceableError(name)  # Its imports may lead anywhere.


def validate_not_edited(name: str, path: Path, digest: str, imported_at: float) -> None:
    """Code edited after its import would store the old code's results under the new code's key."""
    if name not in sys.modules:
        return
    this_import = sys.modules[name].__spec__ or sys.modules[name]
    earlier_import, earlier_digest = import_records.get(name, (None, None))
    if earlier_import is this_import:
        is_stale = earlier_digest != digest
    else:
        is_stale = imported_at < path.stat().st_mtime <= time.time()
    if is_stale:
        raise UsageError(f"{path} changed after Python imported it; reload it or restart Python")
    import_records[name] = this_import, digest


@cache
def hash_release(package: str) -> str:
    """A digest of an installed package's list of files, which a rebuild changes too."""
    try:
        distributions = [metadata.distribution(package)]
    except metadata.PackageNotFoundError:
        names = metadata.packages_distributions().get(package)
        if not names:
            raise UntraceableError(package) from None
        distributions = [metadata.distribution(name) for name in names]
    # Scripts, bytecode and the installer's own records vary with where and how it was installed.
    listing = [each.version for each in distributions] + sorted(
        line
        for each in distributions
        for line in (each.read_text("RECORD") or "").splitlines()
        if not re.match(r"\.\./|[^/]*\.dist-info/|.*\.pyc,", line)
    )
    return hashlib.sha256("\n".join(listing).encode()).hexdigest()
