"""The locations of the data and the store, and atomic writes."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from safetensors import SafetensorError

from nlbench.errors import UsageError, WriteError

LOCK_FILE = ".nlbench.lock"


def get_data_directory() -> Path:
    default = platformdirs.user_data_path("nlbench")
    return Path(os.environ.get("NLBENCH_DATA") or default).expanduser().absolute()


def get_store_directory() -> Path:
    default = platformdirs.user_cache_path("nlbench")
    return Path(os.environ.get("NLBENCH_CACHE") or default).expanduser().absolute()


def ensure_writable(directory: Path, role: str) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise UsageError(f"cannot write to the {role} {directory}: {error.strerror}") from None


@contextmanager
def replace_file_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and atomically rename it to `path` on success."""
    # A directory, so that it also holds any temporary file that the writer creates beside this one.
    directory = path.with_name(f".{uuid.uuid4().hex}.tmp")
    temporary_path = directory / "file"
    try:
        directory.mkdir(parents=True)
        temporary_path.touch()
        mode = temporary_path.stat().st_mode
        yield temporary_path
        if temporary_path.stat().st_mode != mode:  # safetensors ignores the umask.
            temporary_path.chmod(mode)
        temporary_path.replace(path)
    except (OSError, SafetensorError) as error:
        raise WriteError(f"cannot write {path}: {error}") from None
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with replace_file_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="\n")
