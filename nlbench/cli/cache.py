"""The commands that manage the store: cache info and cache prune."""

from collections import defaultdict
from typing import Annotated

import typer
from rich.filesize import decimal

from nlbench.cli.options import create_flag
from nlbench.files import get_store_directory
lazy from nlbench.store import Store

app = typer.Typer(help="Inspect or shrink the store.", no_args_is_help=True)


@app.command("info")
def print_info() -> None:
    """Show where the store is, and what it holds."""
    sizes = defaultdict(list)
    for path in Store(get_store_directory()).list_entries():
        sizes[path.parent.name].append(path.stat().st_size)
    print(get_store_directory())
    for kind, each in [*sorted(sizes.items()), ("total", [s for v in sizes.values() for s in v])]:
        print(f"{kind:10}{len(each):7} entries {decimal(sum(each)):>10}")


@app.command("prune")
def prune_store(
    days: Annotated[float, typer.Option(min=0, help="Keep what was used this recently.")] = 30,
    delete_all: Annotated[bool, create_flag("--all", "Empty the store.")] = False,
) -> None:
    """Delete entries that no run has used recently. Results directories are untouched."""
    sizes = Store(get_store_directory()).prune(0 if delete_all else days)
    print(f"Deleted {len(sizes)} entries, {decimal(sum(sizes))}")
