"""The commands that use one method's model: diagnose, export and predict."""

from pathlib import Path
from typing import Annotated

import typer

import nlbench
from nlbench.cli.options import (
    Cell,
    PluginFiles,
    ResultsDirectory,
    Seed,
    create_flag,
    create_option,
    get_given_arguments,
)
from nlbench.outputs import OutputDirectory
lazy from nlbench.results.csv_writer import format_csv


def diagnose_method(
    context: typer.Context,
    folder: ResultsDirectory,
    method: Annotated[str, create_option("The method's name in the leaderboard.", "SPEC")],
    out: Annotated[Path | None, create_option("[FOLDER/diagnostics]", "DIR")] = None,
    seed: Seed = None,
    dataset: Cell = None,
    backbone: Cell = None,
    recipe: Cell = None,
    noise: Cell = None,
    plugin: PluginFiles = None,
) -> None:
    """Draw a method's features, and its least and most suspect images."""
    for file in nlbench.diagnose(**get_given_arguments(context)):
        print(f"Wrote {file}")


def export_model(
    context: typer.Context,
    folder: ResultsDirectory,
    method: Annotated[str, create_option("The method's name in the leaderboard.", "SPEC")],
    out: Annotated[Path, create_option("The file to write.", "MODEL")],
    seed: Seed = None,
    dataset: Cell = None,
    backbone: Cell = None,
    recipe: Cell = None,
    noise: Cell = None,
    refit: Annotated[
        bool, create_flag("--refit", "Train again on all samples, with corrected labels.")
    ] = False,
    plugin: PluginFiles = None,
) -> None:
    """Save a method's model, with its preprocessing and class names."""
    info = nlbench.export(**get_given_arguments(context)).info
    if refit:
        print(
            f"Wrote {out}: {info['method']}, trained again on {info['sample_count']} samples. "
            f"It has no test score: the leaderboard's {info['accuracy']:.2%} is of a model "
            f"trained on {info['accuracy_sample_count']}."
        )
        return
    origin = f"seed {info['seed']}, {info['checkpoint'].replace('_', '-')}"
    print(f"Wrote {out}: {info['method']} ({origin}), test accuracy {info['accuracy']:.2%}")


def predict_labels(
    model: Annotated[Path, typer.Argument(help="A file that export wrote.")],
    path: Annotated[
        Path, typer.Argument(help="New data, of the kind that the model learned from.")
    ],
    out: Annotated[
        Path | None, create_option("The CSV file to write. [standard output]", "FILE")
    ] = None,
    probabilities: Annotated[
        bool, create_flag("--probabilities", "Add a column for each class.")
    ] = False,
    plugin: PluginFiles = None,
) -> None:
    """Label new data with an exported model."""
    if (
        out
        and out.exists()
        and (not is_prediction_file(out) or (path.exists() and out.samefile(path)))
    ):
        raise nlbench.UsageError(
            f"--out would overwrite {out}, which is not an earlier output of predict; "
            "choose another name"
        )
    table = format_csv(
        nlbench.load_model(model, plugin or ()).predict(path, probabilities=probabilities)
    )
    if out:
        with OutputDirectory(out.parent) as output:
            output.write_file(out.name, table)
    else:
        print(table, end="")


def is_prediction_file(path: Path) -> bool:
    """An empty file, such as `mktemp` creates, counts as one."""
    header = b"id,label,confidence"
    try:
        with path.open("rb") as file:
            return file.read(len(header)) in (header, b"")
    except OSError:
        return False
