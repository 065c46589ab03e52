"""Decodes image files once, in parallel, into an array that is mapped from the store."""

import hashlib
import math
import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import loky
import numpy as np
import PIL
from PIL import Image, ImageOps
from rich.console import Console
from rich.progress import track

from nlbench.errors import UsageError, format_error
from nlbench.files import ensure_writable, get_store_directory, replace_file_atomically
from nlbench.readers import pixels
from nlbench.readers.pixels import FORMATS, ValueRanges

BLOCK_SIZE = 256
MAX_REPORTED_FILES = 10
DIGEST_SIZE, THUMBNAIL_SHAPE = 16, (16, 16, 3)


def list_image_files(path: Path) -> list[Path]:
    """The images under `path`, sorted, without hidden or system files."""
    if not path.exists():
        raise UsageError(f"there is no file or directory {path}")
    if path.is_file():
        return [path]
    files, others = list[Path](), list[Path]()
    suffixes = {suffix for suffix, kind in Image.registered_extensions().items() if kind in FORMATS}
    visited = set()
    for directory, subdirectories, names in os.walk(
        path, onerror=raise_read_error, followlinks=True
    ):
        if (real := Path(directory).resolve()) in visited:
            raise UsageError(f"{directory} is a link to {real}, whose images would count twice")
        visited.add(real)
        subdirectories[:] = [name for name in subdirectories if not is_hidden_or_system_file(name)]
        for file in (Path(directory, name) for name in names if not is_hidden_or_system_file(name)):
            (files if file.suffix.lower() in suffixes else others).append(file)
    if others:
        warnings.warn(
            f"{len(others)} files are left out as not images, such as {min(others)}", stacklevel=2
        )
    if dangling := [file for file in files if not file.exists()]:
        raise UsageError(f"{len(dangling)} images are links to nothing, such as {min(dangling)}")
    if not files:
        raise UsageError(f"{path} holds no images")
    return sorted(files, key=Path.as_posix)


def raise_read_error(error: OSError) -> None:
    raise UsageError(f"cannot read {error.filename}: {error.strerror}")


def is_hidden_or_system_file(name: str) -> bool:
    return name.startswith(".") or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def decode_images(
    shape: tuple[int, ...], *splits: Sequence[Path], value_ranges: ValueRanges | None = None
) -> list[np.ndarray]:
    """An array for each list of files: upright, scaled and centrally cropped to (H, W, 1 or 3).

    `value_ranges`, from `measure_value_ranges`, scales 16-bit and floating-point images.
    """
    ranges = value_ranges or {}
    return decode_into_store(
        lambda path: decode_image(path, shape, ranges), shape, splits, f"{ranges}", "Decoding"
    )


def fingerprint_images(paths: Sequence[Path]) -> tuple[list[bytes], np.ndarray]:
    """Return a digest of each file's pixels, which ignores its metadata, and its thumbnail."""
    shape = (DIGEST_SIZE + math.prod(THUMBNAIL_SHAPE),)
    [rows] = decode_into_store(fingerprint_image, shape, [paths], "", "Comparing")
    digests = [row.tobytes() for row in np.asarray(rows[:, :DIGEST_SIZE])]
    return digests, rows[:, DIGEST_SIZE:].reshape(-1, *THUMBNAIL_SHAPE)


def decode_into_store(
    decode: Callable[[Path], np.ndarray],
    shape: tuple[int, ...],
    splits: Sequence[Sequence[Path]],
    settings: str,
    activity: str,
) -> list[np.ndarray]:
    """Stack and cache the results of `decode`, which `shape` and `settings` must determine."""
    directory, errors = get_store_directory() / "images", list[str]()
    files = [directory / f"{hash_file_list(paths, f'{shape}{settings}')}.npy" for paths in splits]
    for file, paths in zip(files, splits, strict=True):
        try:
            np.load(file, mmap_mode="r")
        except OSError, ValueError, EOFError:
            ensure_writable(directory, "store (NLBENCH_CACHE)")
            Console(stderr=True).print(f"{activity} {len(paths)} images", highlight=False)
            with suppress(DecodingError), replace_file_atomically(file) as temporary_path:
                decode_into(temporary_path, paths, decode, shape, errors)
    if errors:
        more = (
            f"; and {len(errors) - MAX_REPORTED_FILES} more"
            if len(errors) > MAX_REPORTED_FILES
            else ""
        )
        raise UsageError(
            f"{len(errors)} of {sum(map(len, splits))} images cannot be read; repair or remove "
            f"them: {'; '.join(sorted(errors)[:MAX_REPORTED_FILES])}{more}"
        )
    return [np.load(file, mmap_mode="r") for file in files]


class DecodingError(Exception):
    """Keeps an incomplete array out of the store, while the other splits are still decoded."""


def hash_file_list(paths: Sequence[Path], settings: str) -> str:
    """The change time is there because a copy can preserve the modification time."""
    source = Path(__file__).read_bytes() + Path(pixels.__file__).read_bytes()
    hashed = hashlib.sha256(source + f"{settings}{PIL.__version__}".encode())
    for path in paths:
        status = path.stat()
        description = (
            f"{path.absolute()}\0{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}\0"
        )
        hashed.update(os.fsencode(description))
    return hashed.hexdigest()[:32]


def decode_into(
    file: Path,
    paths: Sequence[Path],
    decode: Callable[[Path], np.ndarray],
    shape: tuple[int, ...],
    errors: list[str],
) -> None:
    Image.init()  # Before the threads start, since it is not thread-safe.

    def decode_block(start: int) -> np.ndarray:
        chosen = paths[start : start + BLOCK_SIZE]
        block = np.zeros((len(chosen), *shape), np.uint8)
        for row, path in enumerate(chosen):
            try:
                block[row] = decode(path)
            except Exception as error:
                errors.append(f"{path} ({format_error(error)[:80]})")
        return block

    console, starts = Console(stderr=True), range(0, len(paths), BLOCK_SIZE)
    header = {"descr": "|u1", "fortran_order": False, "shape": (len(paths), *shape)}
    pool = ThreadPoolExecutor(loky.cpu_count())
    try:
        with file.open("wb") as output, warnings.catch_warnings(action="ignore"):
            np.lib.format.write_array_header_1_0(output, header)
            blocks, is_quiet = pool.map(decode_block, starts), not console.is_terminal
            for block in track(
                blocks, "", len(starts), console=console, transient=True, disable=is_quiet
            ):
                output.write(block.data)
    finally:
        pool.shutdown(cancel_futures=True)
    if errors:
        raise DecodingError


def decode_image(path: Path, shape: tuple[int, ...], value_ranges: ValueRanges) -> np.ndarray:
    image, values = pixels.read_image(path, max(shape[:2]))
    return fit_image(pixels.convert_image(image, values, value_ranges), shape)


def fingerprint_image(path: Path) -> np.ndarray:
    """Return the bytes of the digest, then those of the thumbnail."""
    image, values = pixels.read_image(path, 4 * THUMBNAIL_SHAPE[0])
    value_ranges = pixels.choose_value_ranges([] if values is None else [values])
    image = pixels.convert_image(image, values, value_ranges).convert("RGB")
    content = image.tobytes() if values is None else values.astype(np.float32).tobytes()
    digest = hashlib.sha256(f"{image.size}".encode() + content).digest()[:DIGEST_SIZE]
    return np.frombuffer(digest + fit_image(image, THUMBNAIL_SHAPE).tobytes(), np.uint8)


def fit_image(image: Image.Image, shape: tuple[int, ...]) -> np.ndarray:
    height, width, channels = shape
    image = image.convert("L" if channels == 1 else "RGB")
    return np.atleast_3d(np.asarray(ImageOps.fit(image, (width, height), Image.Resampling.BICUBIC)))
