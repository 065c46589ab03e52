from pathlib import Path

import numpy as np
from pydantic import Field

import nlbench

ROW_SUM_TOLERANCE = 0.0101  # Accepts a row of three entries of 0.33.


class Matrix(nlbench.TransitionNoise):
    """Draws labels from your own transition matrix."""

    name, version = "matrix", 1
    file: Path = Field(
        description="a CSV file whose row i gives each label's probability for class i"
    )

    def transition(self, data: nlbench.CleanData) -> np.ndarray:
        matrix, classes = self.read_matrix(data.classes), len(data.classes)
        if matrix.shape != (classes, classes):
            raise nlbench.UsageError(
                f"{self.file} is {len(matrix)} x {matrix.shape[1]}, and the dataset's {classes} "
                f"classes need {classes} x {classes}"
            )
        if not (matrix >= 0).all():
            raise nlbench.UsageError(f"{self.file} has a negative or empty entry")
        sums = matrix.sum(1)
        if (is_invalid := np.abs(sums - 1) > ROW_SUM_TOLERANCE).any():
            row_index = is_invalid.argmax()
            is_transposed = np.allclose(matrix.sum(0), 1, atol=ROW_SUM_TOLERANCE)
            raise nlbench.UsageError(
                f"{self.file}: row {row_index + 1} sums to {sums[row_index]:g}, not 1"
                + ("; its columns do, so transpose it" if is_transposed else "")
            )
        return matrix / sums[:, None]

    def read_matrix(self, classes: tuple[str, ...]) -> np.ndarray:
        """Read the matrix. A header or a first column may give class names or numbers."""
        # In an all-numeric file, a decimal comma would be detected as the delimiter.
        delimiter = ";" if self.file.is_file() and b";" in self.file.read_bytes() else None
        table, columns = nlbench.Table(self.file, False, delimiter), None
        if len(table) == len(classes) + 1:
            first_row = [table.read_texts(name)[0] for name in table.columns]
            if columns := find_class_indices(first_row[-len(classes) :], classes):
                table = nlbench.Table(self.file, True, delimiter)
        names = table.columns
        has_row_names = len(names) > len(classes)
        rows = (
            find_class_indices(list(table.read_texts(names[0])), classes) if has_row_names else None
        )
        matrix = np.column_stack([table.read_numbers(name) for name in names[rows is not None :]])
        if matrix.shape != (len(classes),) * 2:
            return matrix
        default_order = list(range(len(classes)))
        return matrix[np.ix_(rows or columns or default_order, columns or rows or default_order)]


def find_class_indices(names: list[str], classes: tuple[str, ...]) -> list[int] | None:
    """Return each class's index in `names`, or None unless those are class names or numbers."""
    numberings = ([str(first + index) for index in range(len(classes))] for first in (0, 1))
    for class_names in (list(classes), *numberings):
        if sorted(names) == sorted(class_names):
            return [names.index(name) for name in class_names]
    return None
