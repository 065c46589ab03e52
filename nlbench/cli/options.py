"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def create_option(help_text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help_text, metavar=metavar, show_default=False)


def create_flag(name: str, help_text: str) -> Any:
    return typer.Option(name, help=help_text)


PluginFiles = Annotated[
    list[Path] | None, create_option("Load plugins from this file too.", "FILE.py")
]
Text = str | None
Specs = list[str] | None
Count = int | None
ResultsDirectory = Annotated[Path, typer.Argument(help="A results directory.")]
Seed = Annotated[Count, create_option("[the best on noisy validation]", "N")]
Epochs = Annotated[Count, create_option("[the recipe's]", "N")]
Jobs = Annotated[Count, create_option("Worker processes. [sized to the machine]", "N")]
Timeout = Annotated[
    float | None, create_option("Fail a task that runs longer. [no limit]", "SECONDS")
]
Device = Annotated[Text, create_option("auto, cpu, cuda, cuda:N or mps. [auto]", "NAME")]
Cell = Annotated[Text, create_option("Chooses among several cells.", "SPEC")]


def get_given_arguments(context: typer.Context) -> dict[str, Any]:
    """Return the arguments that the user gave, so that only the Python API defines defaults."""
    return {k: v for k, v in context.params.items() if v not in (None, ()) and v is not False}
