"""A table file's bytes, decompressed, and its text."""

import io
import lzma
import warnings
import zipfile
from compression import bz2, gzip, zlib, zstd
from pathlib import Path

lazy import chardet

from nlbench.errors import UsageError
from nlbench.readers.images import is_hidden_or_system_file

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", *JSON_SUFFIXES)
COMPRESSION_MODULES = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
ARCHIVE_ERRORS = (EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
# Among all code pages, the few accented letters of a typical table are often misdetected.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix before any compression suffix: ".csv" for a.CSV.gz."""
    is_compressed = path.suffix.lower() in COMPRESSION_MODULES
    return Path(path.stem if is_compressed else path).suffix.lower()


def read_content(path: Path) -> tuple[bytes, str]:
    """Return the decompressed bytes, and the suffix of their format."""
    try:
        if path.suffix.lower() == ".zip":
            return read_zip_member(path)
        content, module = path.read_bytes(), COMPRESSION_MODULES.get(path.suffix.lower())
        return module.decompress(content) if module else content, get_format_suffix(path)
    except (OSError, ValueError, zstd.ZstdError, *ARCHIVE_ERRORS) as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot read {path}: {cause}") from None


def read_zip_member(path: Path) -> tuple[bytes, str]:
    with zipfile.ZipFile(path) as archive:
        names = [
            member.filename
            for member in archive.infolist()
            if not (member.is_dir() or is_hidden_or_system_file(Path(member.filename).name))
        ]
        if len(names) != 1:
            raise UsageError(
                f"{path} holds {len(names)} files ({', '.join(names[:5])}); expected one table. "
                "Extract it, and give the path of the table or the image directory"
            )
        return archive.read(names[0]), Path(names[0]).suffix.lower()


def decode_lines(content: bytes, name: str) -> list[str]:
    """Return the lines of text. Each line ending becomes a line feed."""
    detected = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS)
    if detected["encoding"] == "Windows-1252":
        warnings.warn(
            f"{name} is read as Windows-1252; if it has another code page, save it as CSV UTF-8",
            stacklevel=2,
        )
    try:
        with io.TextIOWrapper(io.BytesIO(content), detected["encoding"] or "utf-8") as text:
            # Concatenated files have a byte-order mark at the start of each part.
            return [line.removeprefix("\ufeff") for line in text]
    except UnicodeError:
        raise UsageError(
            f"{name} is not UTF-8, UTF-16 or Windows-1252 text; save it as CSV UTF-8"
        ) from None
