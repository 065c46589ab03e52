"""The rows of sources that name their columns: JSON, Parquet and data frames."""

import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
lazy import duckdb

from nlbench.errors import UsageError
from nlbench.readers.cells import validate_column_count

WHITESPACE = re.compile(r"\s*")
CELLS_PER_FETCH = 500_000


def read_json_rows(text: str, name: str) -> Iterator[list[str]]:
    """Yield the column names, then the cells of each object."""
    records = [dict(flatten_object(record)) for record in parse_json_objects(text, name)]
    names = list(dict.fromkeys(key for record in records for key in record))
    validate_column_count(len(names), name)
    yield names
    for record in records:
        yield [record.get(key, "") for key in names]


def parse_json_objects(text: str, name: str) -> Iterator[dict[str, Any]]:
    """Parse a sequence of objects, such as JSON lines, or an array of them."""
    decoder, end = json.JSONDecoder(strict=False), 0
    while (start := WHITESPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, end = decoder.raw_decode(text, start)
            records = value if isinstance(value, list) else [value]
            if not all(isinstance(record, dict) for record in records):
                raise json.JSONDecodeError("Expecting an object for each row", text, start)
        except json.JSONDecodeError as error:
            line_number = text.count("\n", 0, start) + 1
            raise UsageError(
                f"{name}: cannot read the JSON that starts on line {line_number} ({error})"
            ) from None
        yield from records


def flatten_object(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each column's name and cell. A nested object's keys become columns such as `a.b`."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from flatten_object(value, f"{prefix}{key}.")
        elif isinstance(value, str):
            yield prefix + key, value
        elif value is None or value != value:  # Python writes a missing float as NaN.
            yield prefix + key, ""
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def read_typed_rows(source: bytes | pd.DataFrame, name: str) -> Iterator[Any]:
    """Yield the column names, then the cells of each row of a Parquet file or a data frame."""
    config: dict[str, Any] = {"autoinstall_known_extensions": False}
    try:
        with tempfile.TemporaryDirectory() as directory, duckdb.connect(config=config) as database:
            if isinstance(source, bytes):
                (path := Path(directory, "table.parquet")).write_bytes(source)
                relation = database.read_parquet(str(path))
                names = relation.columns
            else:
                relation, names = database.from_df(source), list(map(str, source.columns))
            expressions = [
                pair
                for index, (column, kind) in enumerate(zip(names, relation.types, strict=True))
                for pair in build_text_expressions(column, f"(#{index + 1})", kind, name)
            ]
            validate_column_count(len(expressions), name)
            yield [column for column, _ in expressions]
            cells = (f"coalesce({sql}, '') as c{n}" for n, (_, sql) in enumerate(expressions))
            relation.create_view("source")
            cursor = database.execute(f"select {', '.join(cells)} from source")
            while rows := cursor.fetchmany(CELLS_PER_FETCH // len(expressions)):
                yield from rows
    except duckdb.Error as error:
        cause = " ".join(str(error).split("\n\n")[0].split())[:200]
        raise UsageError(f"cannot read {name} as a table: {cause}") from None


def build_text_expressions(
    column: str, sql: str, kind: Any, name: str
) -> Iterator[tuple[str, str]]:
    """Yield names and SQL expressions that give the same cells as `flatten_object`."""
    if kind.id == "blob":
        raise UsageError(f"{name}: the column {column} holds a blob; expected text or numbers")
    if kind.id == "struct":
        for index, (key, child_kind) in enumerate(kind.children, start=1):
            child_sql = f"struct_extract_at({sql}, {index})"
            yield from build_text_expressions(f"{column}.{key}", child_sql, child_kind, name)
    else:
        is_container = kind.id in ("list", "array", "map")
        yield column, f"to_json({sql})::varchar" if is_container else f"{sql}::varchar"
