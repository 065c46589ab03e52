"""Downloads a dataset whose files are missing."""

from pathlib import Path

from filelock import FileLock

from nlbench.api import Dataset
from nlbench.api.dataset import SelectedData
from nlbench.errors import MissingData, UsageError, format_error
from nlbench.files import LOCK_FILE, ensure_writable


def read_or_download(dataset: Dataset, directory: Path, may_download: bool) -> SelectedData:
    try:
        return dataset.read(directory)
    except MissingData as missing:
        if not may_download:
            raise
        ensure_writable(directory, "data directory")
        try:
            with FileLock(directory / LOCK_FILE):
                dataset.download(directory)
        except Exception as error:
            raise UsageError(f"{missing} (the download failed: {format_error(error)})") from None
    return dataset.read(directory)
