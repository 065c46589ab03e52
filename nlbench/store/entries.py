"""The content-addressed store: a safetensors file for each task, so loading runs no code."""

import json
import mmap
import os
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from nlbench.files import replace_file_atomically

SECONDS_PER_DAY = 86_400
DIGEST_PATTERN = "[0-9a-f]" * 32
ENTRY_PATTERN = f"*/{DIGEST_PATTERN}.*"
TEMPORARY_PATTERNS = (f"*/.{DIGEST_PATTERN}.tmp", ".progress" + "[0-9a-z_]" * 8)

# What reading an absent or incomplete entry raises.
ENTRY_ERRORS = OSError, SafetensorError, ValueError, EOFError, KeyError


@dataclass(frozen=True)
class Record:
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    info: Mapping[str, Any] = field(default_factory=dict)

    def select_arrays_by_prefix(self, prefix: str) -> dict[str, np.ndarray]:
        """The arrays named `prefix/NAME`, by NAME, in the order they were written."""
        start = f"{prefix}/"
        return {k.removeprefix(start): v for k, v in self.arrays.items() if k.startswith(start)}


@dataclass(frozen=True)
class Store:
    """Keys have the form `KIND/DIGEST`."""

    directory: Path

    def get_path(self, key: str) -> Path:
        return self.directory / f"{key}.safetensors"

    def get_checkpoint_stem(self, key: str) -> Path:
        """The stem of the files from which the task's trainings resume."""
        return self.directory / "checkpoints" / key.partition("/")[2]

    def has_entry(self, key: str) -> bool:
        """Whether the entry exists and is complete. This call counts as a use for `prune`."""
        try:
            links = [self.directory / link for link in self.read_metadata(key, "links").values()]
            for link in links:
                np.load(link, mmap_mode="r")
        except ENTRY_ERRORS:
            return False
        with suppress(PermissionError):
            for path in (self.get_path(key), *links):
                os.utime(path)
        return True

    def read_metadata(self, key: str, name: str) -> Any:
        with safe_open(self.get_path(key), "numpy") as file:
            return json.loads(file.metadata()[name])

    def read_info(self, key: str) -> dict[str, Any]:
        return self.read_metadata(key, "info")

    def read_seconds(self, key: str) -> float:
        """How long the entry took to compute, or 0 if it is absent or does not say."""
        try:
            return self.read_info(key)["costs"][key]
        except ENTRY_ERRORS:
            return 0

    def read(self, key: str) -> Record:
        """Read-only arrays, mapped from the file, so that workers share one copy."""
        with safe_open(self.get_path(key), "pt") as file:
            metadata = file.metadata()
            arrays = {name: file.get_tensor(name).numpy() for name in json.loads(metadata["order"])}
        for name, link in json.loads(metadata["links"]).items():
            arrays[name] = np.load(self.directory / link, mmap_mode="r")
        for array in arrays.values():
            array.flags.writeable = False
        return Record(arrays, json.loads(metadata["info"]))

    def write(self, key: str, record: Record) -> None:
        links = {
            name: link for name, each in record.arrays.items() if (link := self.find_link(each))
        }
        arrays = {k: np.asarray(v, order="C") for k, v in record.arrays.items() if k not in links}
        info = json.dumps(record.info, default=lambda value: value.tolist())
        with replace_file_atomically(self.get_path(key)) as temporary_path:
            save_file(
                arrays,
                temporary_path,
                {"info": info, "order": json.dumps(list(arrays)), "links": json.dumps(links)},
            )

    def find_link(self, array: np.ndarray) -> str | None:
        """Decoded images are in the store already, and may be too large to copy."""
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            file, directory = Path(str(array.filename)).resolve(), self.directory.resolve()
            return (
                file.relative_to(directory).as_posix() if file.is_relative_to(directory) else None
            )
        return None

    @contextmanager
    def create_progress_directory(self) -> Iterator[Path]:
        """A temporary directory that workers on other machines can write to as well."""
        (directory := self.directory / f".progress{uuid.uuid4().hex[:8]}").mkdir()
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)

    def list_entries(self) -> Iterator[Path]:
        return self.directory.glob(ENTRY_PATTERN)

    def prune(self, days: float) -> list[int]:
        """Delete what has not been used for `days`, and return the size of each deleted file."""
        cutoff, sizes = time.time() - days * SECONDS_PER_DAY, []
        # A killed run leaves its temporary files and directories behind.
        temporary = [
            path for pattern in TEMPORARY_PATTERNS for path in self.directory.glob(pattern)
        ]
        for path in (*self.list_entries(), *temporary):
            files = list(path.iterdir()) if path.is_dir() else [path]
            if all(each.stat().st_mtime <= cutoff for each in (path, *files)):
                sizes += [file.stat().st_size for file in files]
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        return sizes
