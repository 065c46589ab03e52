"""A digest of in-memory data that depends on its values, and on no library's version."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import joblib
import numpy as np
import pandas as pd


def hash_content(data: Any) -> str:
    """Stable for data frames, arrays and their containers. Any other object is pickled."""
    if isinstance(data, pd.DataFrame | Mapping):
        values = [(str(name), hash_content(value)) for name, value in data.items()]
    elif isinstance(data, tuple):
        values = [("", hash_content(value)) for value in data]
    elif isinstance(data, list) or hasattr(data, "__array__"):
        return hash_array(data)
    else:
        return joblib.hash(data)
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def hash_array(data: Any) -> str:
    try:
        array = np.asarray(data)
    except ValueError:  # A list of items with different shapes.
        return hash_content(tuple(data))
    if array.dtype.kind in "biuf":
        hashed = hashlib.sha256(f"{array.dtype}{array.shape}".encode())
        hashed.update(np.ascontiguousarray(array).data)
        return hashed.hexdigest()
    # As text, because pandas' types for strings, dates and missing values vary between versions.
    values = pd.Series(array.ravel()).astype(object)
    texts = [
        hash_array(value) if isinstance(value, np.ndarray) else None if is_missing else str(value)
        for value, is_missing in zip(values, values.isna(), strict=True)
    ]
    return hashlib.sha256(json.dumps([array.shape, texts]).encode()).hexdigest()
