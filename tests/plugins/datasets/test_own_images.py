import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import nlbench
from nlbench.readers import images, pixels
from tests.helpers import image_folder, quick, write

GRADIENT = np.add.outer(np.arange(8) * 20, np.arange(8) * 5).astype(np.uint8)


def read_dataset(source, **parameters):
    return nlbench.dataset(source, **parameters).read(None)


def save_with_exif_rotation(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GRADIENT)).save(path, exif=exif)


@pytest.mark.parametrize(
    "save",
    [
        lambda path: Image.fromarray(GRADIENT).convert("RGB").save(path),
        lambda path: Image.fromarray(GRADIENT).convert("RGBA").save(path),
        lambda path: Image.fromarray(GRADIENT).convert("P").save(path),
        lambda path: Image.fromarray(GRADIENT.astype(np.uint16) * 257).save(path),
        lambda path: Image.fromarray(np.pad(GRADIENT, ((0, 0), (4, 4)), "edge")).save(path),
        save_with_exif_rotation,
    ],
    ids=["rgb", "rgba", "palette", "16-bit", "wide", "exif"],
)
def test_image_file_variants_give_the_same_pixels(save):
    save(path := Path("image.PNG"))
    assert np.array_equal(nlbench.decode_images((8, 8, 3), [path])[0][0], np.dstack([GRADIENT] * 3))


def test_a_directory_with_hidden_files_and_with_or_without_splits():
    image_folder("all")
    clean = read_dataset("all")
    assert (clean.classes, clean.train.inputs.shape, clean.backbone) == (
        ("0", "1", "2"),
        (48, 6, 6, 1),
        "small-cnn",
    )
    for hidden_file in (
        ".DS_Store",
        "0/._1.png",
        ".ipynb_checkpoints/a.png",
        "1/.ipynb_checkpoints/b.png",
    ):
        write(f"all/{hidden_file}", "junk")
    assert np.array_equal(read_dataset("all").train.inputs, clean.train.inputs)
    shutil.move("all", "split/train")
    image_folder("split/test", "test")
    split = read_dataset("split")
    assert (len(split.train), len(split.test)) == (60, 60)
    shutil.move("split/test/2", "split/test/new")
    with pytest.raises(nlbench.UsageError, match="test class 'new' is absent from training"):
        read_dataset("split")


def test_photos_get_a_frozen_backbone():
    for number in range(10):
        Path(f"photos/{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (300 + number, 200), (number, 90, 0)).save(
            f"photos/{number % 2}/{number}.JPG"
        )
    data = read_dataset("photos")
    assert (data.backbone, data.train.inputs.shape[1:]) == ("frozen:dinov2-small", (112, 112, 3))


def test_a_table_of_paths_equals_the_directory():
    files = sorted(image_folder("set/images"))
    names = [str(file.relative_to("set")).replace("/", "\\") for file in files]
    pd.DataFrame({"file": names, "class": [file.parent.name for file in files]}).to_csv(
        "set/list.csv"
    )
    assert np.array_equal(
        read_dataset("set/list.csv").train.inputs, read_dataset("set/images").train.inputs
    )


def test_images_decode_once_into_a_mapped_file_and_any_change_invalidates(monkeypatch, computed):
    def run_and_detect_work():
        decodings.clear()
        computed.clear()
        quick(dataset="images", methods="ce", noise="none")
        return bool(decodings), ("Train", "ce") in computed

    files, decodings, decoded = image_folder("images"), [], images.decode_image
    monkeypatch.setattr(
        images, "decode_image", lambda *given: decodings.append(1) or decoded(*given)
    )
    assert (run_and_detect_work(), run_and_detect_work()) == ((True, True), (False, False))
    assert isinstance(read_dataset("images").train.inputs, np.memmap)
    assert all(b'"inputs":{' not in path.read_bytes() for path in Path("store/inputtask").iterdir())
    for change in (
        lambda: Image.new("L", (6, 6)).save(files[0]),
        lambda: Image.new("L", (6, 6), 9).save("images/0/new.png"),
        lambda: Path("images/0/new.png").rename("images/1/new.png"),
    ):
        change()
        assert run_and_detect_work() == (True, True)


def test_corrupt_and_oversized_images_are_named_and_counted(monkeypatch):
    files = image_folder("images")
    for file in files:
        file.write_bytes(file.read_bytes()[: 50 if file in files[:2] else None])
    with pytest.raises(nlbench.UsageError, match=r"2 of 60 images cannot be read") as error:
        read_dataset("images")
    assert all(str(file) in str(error.value) for file in files[:2])
    monkeypatch.setattr(pixels, "MAX_PIXELS", 35)
    with pytest.raises(nlbench.UsageError, match="more than 35 pixels"):
        nlbench.decode_images((6, 6, 1), files[2:3])


def test_images_outside_a_class_are_refused():
    shutil.copy(image_folder("images")[0], "images/loose.png")
    with pytest.raises(nlbench.UsageError, match=r"loose\.png, are not in a class directory"):
        read_dataset("images")


def test_splits_under_other_names_are_never_read_as_classes():
    image_folder("a/training"), image_folder("a/testing", "test")
    assert (read_dataset("a").classes, len(read_dataset("a").test)) == (("0", "1", "2"), 60)
    image_folder("b/learn"), image_folder("b/exam", "test")
    with pytest.raises(nlbench.UsageError, match="look like splits"):
        read_dataset("b")


@pytest.mark.parametrize(
    ("link", "target", "cause"), [("0/a.png", "gone", "links to nothing"), ("0/up", "..", "twice")]
)
def test_bad_links_are_named(link, target, cause):
    image_folder("images")
    Path("images", link).symlink_to(target)
    with pytest.raises(nlbench.UsageError, match=cause):
        read_dataset("images")
