import json
import struct
from compression import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import nlbench
from nlbench_plugins.datasets._near_duplicates import group_near_duplicates


def save_image(pixels, name, **options):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def decode_with_measured_range(paths, shape):
    value_ranges = nlbench.measure_value_ranges(paths)
    return nlbench.decode_images(shape, paths, value_ranges=value_ranges)[0]


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("float32", 0, 1), ("float32", -3, 40), ("uint16", 1000, 1510), ("int32", -1024, 3056)],
)
def test_values_are_scaled_by_one_range_for_all_files(dtype, low, high):
    expected = np.stack([np.arange(64).reshape(8, 8), np.arange(192, 256).reshape(8, 8)])
    values = (low + expected * ((high - low) / 255)).astype(dtype)
    paths = [save_image(each, f"{index}.tif") for index, each in enumerate(values)]
    assert np.array_equal(decode_with_measured_range(paths, (8, 8, 1))[..., 0], expected)


def test_a_saturated_or_missing_pixel_does_not_darken_the_others():
    values = np.tile(np.arange(64, dtype="float32") * 10, (64, 1))
    values[0, :2] = 65535, np.nan
    [pixels] = decode_with_measured_range([save_image(values, "a.tif")], (64, 64, 1))[..., 0]
    assert pixels[0, :2].tolist() == [255, 0]
    assert pixels[1, -1] > 120


def test_dim_16_bit_colour_keeps_its_low_bytes():
    def encode_chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0)
    data = b"IDAT" + zlib.compress(b"\0" + struct.pack(">3H", 0, 200, 510))
    chunks = map(encode_chunk, (header, data, b"IEND"))
    (path := Path("a.png")).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    assert decode_with_measured_range([path], (1, 1, 3)).ravel().tolist() == [0, 100, 255]


def test_new_images_are_scaled_by_the_training_range():
    rng = np.random.default_rng(0)
    for index in range(20):
        values = rng.integers(1000, 1511, (8, 8), "uint16")
        values[0, :2] = 1000, 1510
        save_image(values, f"images/{index % 2}/{index}.png")
    dataset = nlbench.dataset("images")
    preprocessing = json.loads(json.dumps({"shape": (8, 8, 1), **dataset.read(None).preprocessing}))
    path = save_image(np.full((8, 8), 1100, "uint16"), "new.png")
    assert np.unique(dataset.prepare(path, preprocessing)[1]).tolist() == [50]


def test_copies_are_grouped_and_reported():
    rng, metadata = np.random.default_rng(0), PngInfo()
    metadata.add_text("Comment", "edited")
    for index in range(12):
        image = Image.fromarray(rng.integers(256, size=(6, 6, 3), dtype="uint8")).resize((48, 48))
        stem = f"images/{index % 2}/{index}"
        save_image(image, f"{stem}-original.png")
        save_image(image.convert("RGBA"), f"{stem}-metadata.png", pnginfo=metadata)
        save_image(image.resize((32, 32)), f"{stem}-small.jpg", quality=60)
    save_image(image, "images/0/11-relabelled.bmp")
    report = r"13 duplicate and 12 near.* 12 groups \(1 with conflicting.*0/11-"
    with pytest.warns(UserWarning, match=report):
        listing = nlbench.dataset("images").read(None).listing
    originals = [file.name.split("-")[0] for file in listing.files]
    assert len(set(zip(originals, listing.groups, strict=True))) == len(set(listing.groups)) == 12


def test_near_duplicates_are_found_among_many_images():
    rng = np.random.default_rng(0)
    originals = rng.normal(size=(1000, 48))
    sources = np.r_[np.arange(1000), np.arange(100), np.full(40, 100)]
    thumbnails = originals[sources] + rng.normal(0, 0.03, (len(sources), 48))
    groups, is_ungrouped = group_near_duplicates(thumbnails, sources % 2)
    assert np.array_equal(groups, sources)
    assert not is_ungrouped.any()


def test_a_fixed_camera_leaves_each_class_splittable():
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    thumbnails = rng.normal(size=(2, 300))[labels] + rng.normal(0, 0.03, (80, 300))
    thumbnails[78] = thumbnails[0] + rng.normal(0, 0.001, 300)
    groups, is_ungrouped = group_near_duplicates(thumbnails, labels)
    assert groups.tolist() == [*range(78), 0, 78]
    assert is_ungrouped.all()
