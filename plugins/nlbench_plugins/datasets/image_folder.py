from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

import nlbench
from nlbench_plugins.datasets._image_files import build_image_inputs, compute_duplicate_keys
from nlbench_plugins.datasets._reader import TRAIN_NAMES, RawSamples, Reader, parse_test_mask


class ImageFolder(Reader):
    """Your own images, in a directory for each class, with or without train/ and test/."""

    name = "image-folder"
    size: int | None = Field(
        None, ge=4, le=1024, description="image side in pixels; 112 for photos"
    )

    @classmethod
    def claims(cls, source: Any) -> bool:
        return isinstance(source, Path) and source.is_dir()

    def load(self, data_directory: Path) -> nlbench.Data:
        files = nlbench.list_image_files(root := Path(self.source))
        paths = [file.relative_to(root) for file in files]
        top_directories = np.array([path.parts[0].lower() for path in paths])
        depth = int(np.isin(top_directories, TRAIN_NAMES).any())
        is_test = parse_test_mask(top_directories, self.source) if depth else None
        if unlabelled := [path for path in paths if len(path.parts) < depth + 2]:
            raise nlbench.UsageError(
                f"{root}: {len(unlabelled)} images, such as {unlabelled[0]}, "
                "are not in a class directory"
            )
        subdirectories = {
            path.parts[depth : depth + 2] for path in paths if len(path.parts) > depth + 2
        }
        is_nested = all(len(path.parts) > depth + 2 for path in paths)
        if is_nested and 1 < len({name for _, name in subdirectories}) <= len(subdirectories) / 2:
            raise nlbench.UsageError(
                f"{root}: directories such as {min(subdirectories)[0]} have the same "
                "subdirectories, so they look like splits and not classes; name them train and "
                "test, or pass one of them as the dataset"
            )
        labels = np.array([path.parts[depth] for path in paths], object)
        ids = [file.as_posix() for file in files]
        samples = RawSamples(
            labels, compute_duplicate_keys(files, labels), ids, is_test, files=files
        )
        return self.assemble_data(samples, partial(build_image_inputs, files, self.size))
