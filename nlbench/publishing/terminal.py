"""The leaderboard in a terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from nlbench.publishing.matrices import Matrix, build_matrices, split_into_blocks
from nlbench.publishing.tables import (
    Column,
    Table,
    build_table,
    format_initials,
    format_initials_legend,
    list_notes,
)
from nlbench.ranking.leaderboard import Leaderboard

GUTTER = 2
# Above this many standings in total, a dataset's matrix replaces its tables.
MAX_ROWS = 40
CONDENSED_NOTE = "Intervals and verdicts for one noise setting: nlbench report DIR --noise NAME."


def print_leaderboard(board: Leaderboard, console: Console) -> None:
    is_large = sum(len(ranking.standings) for ranking in board.rankings) > MAX_ROWS
    parts: list[RenderableType] = []
    notes = list_notes(board)
    for matrix in build_matrices(board):
        if is_large and len(matrix.rankings) > 1:
            parts += render_matrix(matrix, console.width)
            notes = [*list_notes(board), CONDENSED_NOTE]
        else:
            for ranking in matrix.rankings:
                parts += render_table(build_table(board, ranking), console.width)
    for ranking in board.overall:
        parts += render_table(build_table(board, ranking), console.width)
    for part in (*parts, create_text(" ".join(notes), "dim")):
        console.print(part)


def render_table(table: Table, width: int) -> Iterator[RenderableType]:
    standings, columns, legend = table.ranking.standings, list(table.columns), ""
    if compute_table_width([column for column in columns if column.is_essential]) > width and (
        legend := format_initials_legend(standing.privileges for standing in standings)
    ):
        columns[-1] = Column(
            "priv.", [format_initials(s.privileges) for s in standings], is_numeric=False
        )
    for optional in [column for column in columns if not column.is_essential]:
        if compute_table_width(columns) > width:
            columns.remove(optional)
    yield from (create_text(table.title, "bold"), create_text(table.subtitle, "dim"))
    yield create_grid(columns, [standing.is_tied for standing in standings])
    yield from [create_text(legend, "dim")] * bool(legend)
    yield from (create_text(note, "yellow") for note in table.footnotes)
    yield from (create_text(table.ranking.verdict), "")


def render_matrix(matrix: Matrix, width: int) -> Iterator[RenderableType]:
    names = [
        f"{row.name} ({format_initials(row.privileges)})" if row.privileges else row.name
        for row in matrix.rows
    ]
    methods = Column("method", names, is_numeric=False)
    columns = matrix.build_columns(lambda entry: entry.text + (entry.marks or " "))
    if compute_table_width([methods, *columns]) > width:
        columns = [replace(each, heading=each.heading.replace(":", "\n")) for each in columns]
    yield from (create_text(matrix.title, "bold"), create_text(matrix.subtitle, "dim"))
    capacity = width - min(compute_table_width([methods]), width // 2)
    for block in split_into_blocks([compute_table_width([each]) for each in columns], capacity):
        yield from [""] * bool(block.start)
        yield create_grid([methods, *columns[block]], [False] * len(names))
    if legend := format_initials_legend(row.privileges for row in matrix.rows):
        yield create_text(legend, "dim")
    yield from (create_text(note, "yellow") for note in matrix.footnotes)
    yield ""


def create_text(text: str, style: str = "") -> Text:
    """Return literal text: rich markup is not parsed, and control characters become spaces."""
    return Text("".join(c if c.isprintable() else " " for c in text), style)


def compute_table_width(columns: Sequence[Column]) -> int:
    return sum(max(map(cell_len, [*c.heading.split("\n"), *c.cells])) + GUTTER for c in columns)


def create_grid(columns: Sequence[Column], bold_rows: Sequence[bool]) -> rich.table.Table:
    rich_table = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for column in columns:
        rich_table.add_column(
            Text("\n").join(map(create_text, column.heading.split("\n"))),
            justify="right" if column.is_numeric else "left",
            no_wrap=column.is_numeric,
            overflow="fold",
        )
    for is_bold, *cells in zip(bold_rows, *(column.cells for column in columns), strict=True):
        rich_table.add_row(*map(create_text, cells), style="bold" if is_bold else "")
    return rich_table
