"""leaderboard.md, which Jupyter shows too."""

import re

from nlbench.publishing.matrices import Matrix, MatrixEntry, build_matrices
from nlbench.publishing.tables import Column, Table, build_table, list_notes
from nlbench.ranking.leaderboard import Leaderboard


def render_markdown(board: Leaderboard) -> str:
    """Render the overall tables, then each dataset's matrix, then each cell's table."""
    sections = [
        *(render_table(build_table(board, ranking)) for ranking in board.overall),
        *(render_matrix(matrix) for matrix in build_matrices(board) if len(matrix.rankings) > 1),
        *(render_table(build_table(board, ranking)) for ranking in board.rankings),
    ]
    return "\n\n".join(["# Leaderboard", *sections, *map(escape_text, list_notes(board))]) + "\n"


def render_table(table: Table) -> str:
    body = render_section(table.title, table.subtitle, table.columns, table.footnotes)
    return f"{body}\n\n{escape_text(table.ranking.verdict)}"


def render_matrix(matrix: Matrix) -> str:
    columns = [
        Column("method", [row.name for row in matrix.rows], is_numeric=False),
        *matrix.build_columns(format_entry),
        Column("privileges", [", ".join(row.privileges) for row in matrix.rows], is_numeric=False),
    ]
    nonempty = [column for column in columns if any(column.cells)]
    return render_section(matrix.title, matrix.subtitle, nonempty, matrix.footnotes)


def format_entry(entry: MatrixEntry) -> str:
    return " ± ".join(filter(None, [entry.text, entry.margin])) + entry.marks


def render_section(title: str, subtitle: str, columns: list[Column], footnotes: list[str]) -> str:
    rows = [
        [escape_text(column.heading) for column in columns],
        ["--:" if column.is_numeric else ":--" for column in columns],
        *zip(*(map(escape_text, column.cells) for column in columns), strict=True),
    ]
    parts = [
        f"## {escape_text(title)}",
        escape_text(subtitle),
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
        "\n".join(f"- {escape_text(note)}" for note in footnotes),
    ]
    return "\n\n".join(filter(None, parts))


def escape_text(text: str) -> str:
    """Escape Markdown syntax, except for an underscore inside a word, which is not markup."""
    text = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+>-](?=.)", r"\\\g<0>", text)
    return " ".join(text.replace("&", "&amp;").replace("<", "&lt;").split())
