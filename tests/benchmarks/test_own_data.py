"""Users' own data at full size, and how time and memory grow with it."""

import io
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psutil
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from tests.helpers import REGISTRY

RNG = np.random.default_rng(0)


def peak_gigabytes(*arguments):
    """Runs a command, and returns the most memory that its processes held, less mapped files."""
    process, peak = (
        psutil.Popen(
            [sys.executable, "-m", "nlbench", *map(str, arguments)], stdout=subprocess.DEVNULL
        ),
        0,
    )
    while process.poll() is None:
        try:
            usage = [each.memory_info() for each in (process, *process.children(recursive=True))]
            peak = max(peak, sum(each.rss - each.shared for each in usage))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    assert process.returncode == 0
    return peak / 1e9


def test_suspects_in_a_folder_of_fashion_mnist(watch, real_data):
    data = (
        REGISTRY.build_plugin("dataset", "fashion-mnist:train=5000")
        .read(real_data("FashionMNIST"))
        .train
    )
    wrong = RNG.permutation(5000) < 1000
    labels = (data.labels + wrong * RNG.integers(1, 10, 5000)) % 10
    for number, (pixels, label) in enumerate(zip(data.inputs, labels, strict=True)):
        Path(f"images/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels[..., 0]).save(f"images/{label}/{number}.png")
    seconds = watch.ours(watch.python("-m", "nlbench", "suspects", "--dataset", "images"))
    table = pd.read_csv("results/suspects.csv")
    auroc = roc_auc_score(wrong[[int(Path(name).stem) for name in table.id]], table.score)
    watch.record(seconds=seconds, auroc=100 * auroc)


@pytest.mark.parametrize("count", [4000, 40_000])
def test_photos(watch, count):
    """Decoding, and a second time with all decoded. Extraction's cost is the encoder's."""
    photos = []
    for _ in range(20):
        coarse = Image.fromarray(RNG.integers(0, 256, (24, 32, 3), np.uint8))
        coarse.resize((1024, 768)).save(content := io.BytesIO(), "JPEG", quality=70)
        photos.append(content.getvalue())
    for number in range(count):
        Path(f"photos/{number % 10}").mkdir(parents=True, exist_ok=True)
        # Bytes after the image make each file distinct.
        Path(f"photos/{number % 10}/{number}.jpg").write_bytes(
            photos[number % 20] + bytes(number // 20)
        )
    command = "run", "--dataset", "photos", "--backbone", "linear", "--dry-run"
    first = watch.ours(lambda: peak_gigabytes(*command))
    watch.record(
        seconds=first, gigabytes=watch.result, again=watch.other(lambda: peak_gigabytes(*command))
    )
    for file in Path("photos").rglob("*.jpg"):
        file.unlink()


@pytest.mark.parametrize("count", [100_000, 1_000_000])
def test_rows(watch, count):
    x = RNG.normal(size=(count, 18)).round(4)
    frame = pd.DataFrame(x).add_prefix("x").assign(label=x[:, :5].argmax(1))
    frame = frame.assign(
        colour=RNG.choice(list("rgb"), count), town=RNG.choice(list("abcdefgh"), count)
    )
    duckdb.from_df(frame).write_csv("rows.csv")
    seconds = watch.ours(lambda: peak_gigabytes("suspects", "--dataset", "rows.csv"))
    watch.record(seconds=seconds, gigabytes=watch.result)
