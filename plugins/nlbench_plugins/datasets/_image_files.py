"""Image files as a dataset's inputs, for directories and for tables of paths."""

import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ExifTags, Image

import nlbench
from nlbench_plugins.datasets._near_duplicates import group_near_duplicates
from nlbench_plugins.datasets._reader import MAX_SMALL_IMAGE_SIDE, SplitInputs

PHOTO_SIDE = 112
MAX_SAMPLED_FILES = 200
MAX_LISTED_COUNT = 3


def compute_duplicate_keys(files: Sequence[Path], labels: np.ndarray | None = None) -> np.ndarray:
    """Return keys that only duplicates and near-duplicates share, and warn about those."""
    digests, thumbnails = nlbench.fingerprint_images(files)
    codes = pd.factorize(np.array(digests, object))[0]
    distinct = np.unique(codes, return_index=True)[1]
    labels = np.zeros(len(files)) if labels is None else labels
    groups, is_ungrouped = group_near_duplicates(thumbnails[distinct], labels[distinct])
    if is_ungrouped.any():
        warnings.warn(
            f"{is_ungrouped[codes].sum()} images, such as {files[distinct[is_ungrouped][0]]}, are "
            "near-duplicates of most of their class, so they cannot all stay in one split; if they "
            "show the same item, the test accuracy is too high",
            stacklevel=2,
        )
    if groups.max() + 1 < len(files):
        warnings.warn(
            describe_duplicates(files, labels, groups[codes], len(distinct)), stacklevel=2
        )
    return groups[codes]


def describe_duplicates(
    files: Sequence[Path], labels: np.ndarray, groups: np.ndarray, distinct_count: int
) -> str:
    """Count the copies, and list some groups: first those whose labels conflict."""
    images = pd.DataFrame({"file": map(str, files), "label": labels, "group": groups})
    copies = images[images.group.duplicated(keep=False)].groupby("group")
    label_counts = copies.label.nunique().sort_values(ascending=False, kind="stable")
    examples = (
        ", ".join(copies.get_group(group).file[:MAX_LISTED_COUNT])
        for group in label_counts.index[:MAX_LISTED_COUNT]
    )
    conflict_count = (label_counts > 1).sum()
    return (
        f"found {len(files) - distinct_count} duplicate and "
        f"{distinct_count - groups.max() - 1} near-duplicate images, in "
        f"{len(label_counts)} groups"
        + (f" ({conflict_count} with conflicting labels)" if conflict_count else "")
        + f". Each group stays in one split. For example: {'; '.join(examples)}"
    )


def sample_files(files: Sequence[Path]) -> Sequence[Path]:
    return files[:: 1 + len(files) // MAX_SAMPLED_FILES]


def build_image_inputs(
    files: Sequence[Path], size: int | None, train_indices: np.ndarray, test_indices: np.ndarray
) -> SplitInputs:
    train_files, test_files = ([files[i] for i in each] for each in (train_indices, test_indices))
    value_ranges = nlbench.measure_value_ranges(sample_files(train_files))
    shape = choose_image_shape(files, size, is_8_bit=not value_ranges)
    parts = nlbench.decode_images(shape, train_files, test_files, value_ranges=value_ranges)
    kind = "grey" if shape[2] == 1 else "colour"
    description = f"{kind} images at {shape[0]} x {shape[1]} pixels, standardised by channel"
    for value_kind, (low, high) in value_ranges.items():
        description += f"; {value_kind} pixels scaled from the range {low:g} to {high:g}"
    preprocessing = {"value_ranges": value_ranges} if value_ranges else {}
    return SplitInputs(parts[0], parts[1], preprocessing, description)


def choose_image_shape(
    files: Sequence[Path], size: int | None, is_8_bit: bool
) -> tuple[int, int, int]:
    """Choose (H, W, C): for small images the most frequent size, and C = 1 if most are grey."""
    sizes, grey_count = Counter[tuple[int, int]](), 0
    for file in sample_files(files):
        # `decode_images` reports all the unreadable files together.
        with (
            suppress(Exception),
            warnings.catch_warnings(action="ignore"),
            Image.open(file) as image,
        ):
            is_transposed = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
            sizes[image.size if is_transposed else image.size[::-1]] += 1
            # Pillow reads a dim 16-bit colour image as black.
            if max(image.size) <= MAX_SMALL_IMAGE_SIDE and (is_8_bit or "RGB" not in image.mode):
                grey_count += not np.ptp(np.asarray(image.convert("RGB")), axis=2).any()
    height, width = sizes.most_common(1)[0][0] if sizes else (PHOTO_SIDE, PHOTO_SIDE)
    if size or max(height, width) > MAX_SMALL_IMAGE_SIDE:
        height = width = size or PHOTO_SIDE
    return height, width, 1 if grey_count > 0.9 * sizes.total() else 3
