"""Users' arrays, from a .npz file or from Python, as inputs."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nlbench.errors import UsageError

PIXEL_TOLERANCE = 0.01
LAYOUTS = "x and y, or x_train, y_train, x_test and y_test"


class NamedArrays(dict[str, np.ndarray]):
    def __missing__(self, name: str) -> np.ndarray:
        raise UsageError(f"there is no array {name} among {', '.join(self)}; give {LAYOUTS}")


def read_named_arrays(source: Any) -> NamedArrays:
    """Read a file, a mapping, a pair (x, y) or one array. Names ignore case."""
    if isinstance(source, str | Path):
        try:
            source = np.load(path := source, allow_pickle=False)
            source = source if isinstance(source, np.ndarray) else dict(source)
        except ValueError:
            raise UsageError(
                f"{path} holds a pickled array, or is no NumPy file. Loading a pickle could run "
                "code: save numbers or text, as with labels.astype(str)"
            ) from None
        except (OSError, EOFError, zipfile.BadZipFile) as error:
            raise UsageError(f"cannot read {path}: {error}") from None
    if not isinstance(source, Mapping):
        source = dict(zip("xy", source if isinstance(source, tuple) else [source], strict=False))
    return NamedArrays({name.lower(): np.asarray(array) for name, array in source.items()})


def convert_to_inputs(x: np.ndarray) -> np.ndarray:
    """Keep vectors. Convert images, grey or with channels first or last, to uint8 (N, H, W, C)."""
    if x.dtype.kind not in "biuf" or x.ndim not in (2, 3, 4):
        raise UsageError(f"x must be vectors (N, D) or images of numbers, not {x.dtype} {x.shape}")
    if x.ndim == 2:
        return x
    if x.ndim == 3:
        x = x[..., None]
    elif x.shape[1] in (1, 3) and x.shape[3] not in (1, 3):
        x = x.transpose(0, 2, 3, 1)
    if x.dtype != np.uint8 and x.size:
        low, high = x.min(), x.max()
        if low >= -PIXEL_TOLERANCE and high <= 1 + PIXEL_TOLERANCE:
            x = np.round(x.clip(0, 1) * 255.0)
        elif not (low >= 0 and high <= 255 and (x == np.round(x)).all()):
            raise UsageError(
                f"x runs from {low:g} to {high:g}, and pixels must lie from 0 to 1 or be whole "
                "numbers up to 255; flatten other data to (N, D)"
            )
    return np.ascontiguousarray(x, np.uint8)
