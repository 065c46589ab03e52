"""Detects results files that an interrupted copy or a full disk has truncated."""

import csv
import json
from compression import zstd
from pathlib import Path

from nlbench.errors import UsageError
from nlbench.readers.cells import MAX_TITLE_ROWS
from nlbench.readers.content import decode_lines, read_content

RECOVERY = (
    "Restore the file from a copy, or delete that line (for line 1, the file); repeating the "
    "command that wrote it then adds the missing rows"
)


def validate_last_row(path: Path, delimiter: str = ",", is_foreign: bool = False) -> None:
    """nlbench writes every cell of a row, and a final line break. Another program may omit one or
    the other, so a foreign file counts as truncated only if it lacks both."""
    lines = decode_lines(read_content(path)[0], str(path))
    reader = csv.reader(lines, delimiter=delimiter)
    cell_counts = [(len(row), reader.line_num) for row in reader if "".join(row).strip()]
    if not cell_counts:
        return
    (cell_count, line_number), expected = cell_counts[-1], max(cell_counts[:MAX_TITLE_ROWS])[0]
    has_line_break = line_number < len(lines) or lines[-1].endswith("\n")
    if cell_count < expected and not (is_foreign and has_line_break):
        raise UsageError(
            f"{path} is truncated: its last row, on line {line_number}, has {cell_count} of "
            f"{expected} cells. {RECOVERY}"
        )
    if not (has_line_break or is_foreign):
        raise UsageError(
            f"{path} may be truncated: its last row, on line {line_number}, has no line break. If "
            f"the row is complete, add one. Otherwise: {RECOVERY}"
        )


def read_complete_file(path: Path) -> bytes:
    """Decompress a `.zst` file, whose checksum detects any damage."""
    try:
        return zstd.decompress(path.read_bytes()) if path.suffix == ".zst" else path.read_bytes()
    except zstd.ZstdError as error:
        raise UsageError(
            f"{path} is damaged ({error}). Restore it from a copy, or delete it; repeating the "
            "commands that wrote it then adds what it held"
        ) from None


def read_json_lines(path: Path) -> list[str]:
    if path.suffix == ".zst":  # Its lines may be very long, and are parsed only when needed.
        return [line.decode() for line in read_complete_file(path).splitlines()]
    lines = []
    for line_number, line in enumerate(path.read_bytes().splitlines(), start=1):
        try:
            if text := line.decode("utf-8-sig").strip():
                json.loads(text)
                lines.append(text)
        except ValueError:
            raise UsageError(
                f"{path} is damaged: line {line_number} is not complete JSON. {RECOVERY}"
            ) from None
    return lines
