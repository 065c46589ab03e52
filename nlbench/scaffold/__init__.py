"""Writes a small installable package with one working plugin."""

import keyword
import re
from pathlib import Path
from typing import Literal

import jinja2

from nlbench.api.plugin import API_VERSION
from nlbench.errors import UsageError
from nlbench.files import write_text
from nlbench.registry.discovery import load_registry

Template = Literal["training", "post-hoc", "standalone", "noise"]


def create_package(name: str, template: Template) -> Path:
    """Create the package ./`name`, and return the path of its plugin module."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name) or name.lower() == "all":
        raise UsageError(
            f"'{name}' cannot be a name: use letters, digits and hyphens, as in my-loss"
        )
    kind, directory = "noise" if template == "noise" else "method", Path(name)
    if directory.exists():
        raise UsageError(f"{directory} exists already; choose another name, or remove it")
    if existing := load_registry().find_entries(kind, name):
        raise UsageError(
            f"{existing[0].package} has a {kind} called {name} already; choose another name"
        )

    words = re.split("[-_]", name.lower())
    # The prefix keeps the package from shadowing a module, or its own project directory.
    package, class_name = "_".join(["nlbench", *words, "plugin"]), "".join(map(str.title, words))
    values = {
        "name": "-".join(words),
        "package": package,
        "class_name": class_name + "Plugin" * keyword.iskeyword(class_name),
        "kind": kind,
        "api": API_VERSION,
    }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__), keep_trailing_newline=True
    )
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{package}/__init__.py": f"{template}.py",
        "tests/test_plugin.py": "test.py",
    }
    for path, source in files.items():
        write_text(directory / path, templates.get_template(f"{source}.jinja").render(values))
    return directory / package / "__init__.py"
