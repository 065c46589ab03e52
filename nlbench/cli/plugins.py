"""The commands for plugin authors: list, check and new."""

import json
import shutil
import textwrap
from collections import Counter
from itertools import groupby
from typing import Annotated, Any

import typer

import nlbench
from nlbench.cli.options import (
    PluginFiles,
    create_flag,
)
from nlbench.errors import UsageError, make_unknown_name_error
from nlbench.specs import format_value
lazy from nlbench import scaffold, testing

STATUS_COLOURS = {"passed": "green", "failed": "red", "skipped": "yellow"}


def list_plugins(
    kind: Annotated[
        str | None,
        typer.Argument(
            help="methods, noise, datasets, augmentations, backbones, evaluations, or a name."
        ),
    ] = None,
    as_json: Annotated[bool, create_flag("--json", "Print a list of objects.")] = False,
    plugin: PluginFiles = None,
) -> None:
    """Show the plugins, with their parameters."""
    entries = nlbench.plugins(kind, plugin or ())
    if as_json:
        print(json.dumps(entries, indent=2))
        return
    for each_kind, group in groupby(entries, lambda entry: entry["kind"]):
        typer.secho(f"{each_kind.upper()}\n", bold=True)
        for entry in group:
            print_plugin(entry)


def print_plugin(entry: dict[str, Any]) -> None:
    origin = ", ".join(filter(None, [entry["family"], f"from {entry['package']}"]))
    typer.echo(f"{typer.style(entry['name'], bold=True)} ({origin})")
    details = {
        "citation": entry["citation"],
        "aliases": ", ".join(entry["aliases"]),
        "privileges": ", ".join(entry["privileges"]),
        "terms": entry["terms"],
    }
    lines = [
        entry["summary"],
        *(f"{name}: {value}" for name, value in details.items() if value),
        *map(format_parameter, entry["parameters"]),
        *(f"preset {name}: {', '.join(f'{k}={format_value(v)}' for k, v in preset.items())}" for name, preset in entry["presets"].items()),
    ]
    width = shutil.get_terminal_size().columns
    for line in filter(None, lines):
        print(textwrap.fill(line, width, initial_indent="  ", subsequent_indent="      "))
    print()


def format_parameter(parameter: dict[str, Any]) -> str:
    default = "(required)" if parameter["required"] else format_value(parameter["default"])
    choices = (
        f"[{'|'.join(map(format_value, parameter['choices']))}]" if parameter["choices"] else ""
    )
    return "  ".join(
        filter(None, [f":{parameter['name']}={default}", choices, parameter["description"]])
    )


def check_plugins(
    names: Annotated[list[str], typer.Argument(help="Plugins' names or specs, or all.")],
    plugin: PluginFiles = None,
) -> None:
    """Check that plugins have the properties that a fair comparison needs."""
    status_counts: Counter[str] = Counter()
    specs = [spec for name in names for spec in name.split(",") if spec]
    for name, outcomes in groupby(testing.check(*specs, plugin=plugin or ()), lambda o: o.plugin):
        typer.secho(name, bold=True)
        for outcome in outcomes:
            status_counts[outcome.status] += 1
            status = typer.style(f"{outcome.status:8}", STATUS_COLOURS[outcome.status])
            typer.echo(f"  {status}{': '.join(filter(None, [outcome.check, outcome.message]))}")
            if outcome.fix:
                typer.echo(f"          To fix it: {outcome.fix}")
    typer.echo(", ".join(f"{status_counts[status]} {status}" for status in STATUS_COLOURS))
    raise typer.Exit(1 if status_counts["failed"] else 0)


def create_plugin(
    kind: Annotated[str, typer.Argument(help="method or noise.")],
    name: Annotated[str, typer.Argument(help="The name of the plugin and its directory.")],
    post_hoc: Annotated[
        bool, create_flag("--post-hoc", "A classifier on a network's features.")
    ] = False,
    standalone: Annotated[bool, create_flag("--standalone", "A plain fit and predict.")] = False,
) -> None:
    """Write ./NAME, an installable package with a working plugin."""
    if kind not in ("method", "noise"):
        raise make_unknown_name_error("kind of plugin", kind, ("method", "noise"))
    if post_hoc + standalone + (kind == "noise") > 1:
        raise UsageError("--post-hoc and --standalone are two kinds of method; choose one")
    family: scaffold.Template = (
        "post-hoc" if post_hoc else "standalone" if standalone else "training"
    )
    file = scaffold.create_package(name, "noise" if kind == "noise" else family)
    flags = f"--noise {name}:0.4" if kind == "noise" else f"--methods {name}"
    print(f"Wrote {file}. Next:\n")
    print(f"  pip install -e ./{name}\n  nlbench check {name}\n  nlbench run {flags}")
