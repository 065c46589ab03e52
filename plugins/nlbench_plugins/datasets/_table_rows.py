"""The rows of a table and of its test file, read as one."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nlbench import Table, UsageError
from nlbench_plugins.datasets._features import UNICODE_FORM, read_column
from nlbench_plugins.datasets._label_cells import normalise_class_name
from nlbench_plugins.datasets._roles import find_column, match_columns


@dataclass
class TableRows:
    tables: Sequence[Table]
    """The dataset's table, then that of `test=FILE` if there is one."""
    selection: np.ndarray | slice = slice(None)
    """Indices into the concatenated rows."""

    def concatenate_column(
        self, column: str, read: Callable[[Table, str], np.ndarray], default: Any
    ) -> np.ndarray:
        """Call `read` on each table. One that lacks `column` gives `default` for each row."""
        parts = []
        for table in self.tables:
            names = match_columns(table, column)
            parts.append(read(table, names[0]) if names else np.full(len(table), default))
        return np.concatenate(parts)[self.selection]

    def read_cells(self, column: str) -> np.ndarray:
        return self.concatenate_column(column, Table.read_texts, "")

    def read_feature(self, column: str, kind: str) -> np.ndarray:
        read = partial(read_column, kind=kind, unicode_form=UNICODE_FORM)
        return self.concatenate_column(column, read, np.nan if kind == "numeric" else "")

    def read_optional_cells(
        self, column: str, valid_values: Collection[str] = (), markers: Collection[str] = ()
    ) -> np.ndarray:
        """Read `column`, with "" for each missing-value marker that is not in `valid_values`."""
        cells = pd.Series(self.read_cells(column), dtype=object)
        names = cells.map({cell: normalise_class_name(cell) for cell in cells.unique()})
        is_missing = names.isin(["-1", *markers])
        is_missing |= self.concatenate_column(column, Table.find_missing_values, True)
        return cells.mask(is_missing & ~names.isin(valid_values), "").to_numpy()

    def validate_columns(self, columns: Sequence[str]) -> None:
        for table in self.tables[1:]:
            for column in columns:
                find_column(table, column)

    @property
    def is_test_file(self) -> np.ndarray:
        return (np.arange(sum(map(len, self.tables))) >= len(self.tables[0]))[self.selection]

    def read_ids(self, column: str | None) -> np.ndarray:
        """Read `column`, or else the row indices. "test:" marks the test file's if they collide."""
        indices = np.concatenate([np.arange(len(table)) for table in self.tables])
        ids = indices[self.selection].astype(str).astype(object)
        is_test = self.is_test_file
        if column and (cells := self.read_cells(column))[~is_test].any():
            ids = np.where(is_test & (not cells[is_test].any()), ids, cells)
        if set(ids[is_test]).intersection(ids[~is_test]):
            ids[is_test] = "test:" + ids[is_test]
        return ids

    def resolve_image_paths(self, column: str, sources: Sequence[object]) -> list[Path]:
        """Resolve the paths in `column` relative to the directory of each table's source."""
        directories = [Path(s).parent if isinstance(s, str | Path) else Path() for s in sources]
        files = [
            directories[index] / text.replace("\\", "/")
            for index, text in zip(self.is_test_file.tolist(), self.read_cells(column), strict=True)
        ]
        if missing_files := [file for file in files if not file.is_file()]:
            raise UsageError(
                f"{self.tables[0].name}: {len(missing_files)} images do not exist, such as "
                f"{missing_files[0]}"
            )
        return files
