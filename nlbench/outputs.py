"""Writes a command's output files, and never destroys a file that a person wrote or edited."""

import hashlib
import itertools
import json
import sys
from pathlib import Path
from typing import Self

from nlbench.errors import WriteError
from nlbench.files import replace_file_atomically, write_text

CHECKSUM_FILE = ".nlbench-checksums.json"
BACKUP_DIRECTORY = "backups"


class OutputDirectory:
    """A context manager that records the checksum of each file that it writes.

    A file whose checksum is not the recorded one moves to `backups/` instead of being replaced or
    deleted. File names are relative POSIX paths.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.backups: list[Path] = []
        try:
            self.checksums: dict[str, str] = dict(json.loads((path / CHECKSUM_FILE).read_bytes()))
        except OSError, ValueError, TypeError:
            self.checksums = {}
        self.saved_checksums = dict(self.checksums)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        if self.backups:
            print(
                f"Moved to {self.path / BACKUP_DIRECTORY}, since they may hold your own edits: "
                + ", ".join(path.name for path in self.backups),
                file=sys.stderr,
            )
        if self.checksums != self.saved_checksums:
            text = json.dumps(self.checksums, indent=1, sort_keys=True)
            write_text(self.path / CHECKSUM_FILE, text + "\n")

    def write_file(self, name: str, content: str | bytes) -> Path:
        content = content.encode() if isinstance(content, str) else content
        checksum = hashlib.sha256(content).hexdigest()
        with replace_file_atomically(self.path / name) as temporary_path:
            temporary_path.write_bytes(content)
            self.back_up_if_modified(name, checksum)
        self.checksums[name] = checksum
        return self.path / name

    def delete_file(self, name: str) -> None:
        try:
            self.back_up_if_modified(name)
            (self.path / name).unlink(missing_ok=True)
        except OSError as error:
            raise WriteError(f"cannot delete {self.path / name}: {error}") from None
        self.checksums.pop(name, None)

    def back_up_if_modified(self, name: str, new_checksum: str | None = None) -> None:
        if not ((path := self.path / name).is_file() and path.stat().st_size):
            return
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        if checksum not in (self.checksums.get(name), new_checksum):
            (directory := self.path / BACKUP_DIRECTORY).mkdir(exist_ok=True)
            candidates = (directory / f"{path.stem}.{n}{path.suffix}" for n in itertools.count(1))
            self.backups.append(path.rename(next(each for each in candidates if not each.exists())))
