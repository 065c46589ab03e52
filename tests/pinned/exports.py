"""Export the models that `models/` lacks: `python -m tests.pinned.exports`.

An existing model is never exported again, since every later release must load it as it is.
"""

import contextlib
import json
import os
import tempfile
from compression import zstd
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import nlbench

MODELS_DIRECTORY = Path(__file__).with_name("models")
PREDICTIONS_PATH = MODELS_DIRECTORY / "predictions.json"
PLUGIN_FILES = [Path(__file__).with_name("export_plugins.py")]
CLASS_NAMES = np.array(["ash", "elm", "oak"])

# For each model: its dataset, backbone and method.
MODELS = {
    **{
        backbone: ("images.npz", backbone, "sparse")
        for backbone in (
            "small-cnn",
            "lenet",
            "alexnet",
            "cnn9",
            "resnet44",
            "preact-resnet18",
            "densenet40",
            "densenet100",
        )
    },
    "image-directory-decode+rog": ("images", "tiny-cnn", "decode+rog"),
    "image-table-coteaching": ("paths.csv", "tiny-cnn", "coteaching"),
    "image-array-nearest-mean": ("images.npz", "tiny-cnn", "gce+nearest-mean"),
    "vector-array-dividemix": ("vectors.npz", "mlp:width=4", "dividemix"),
    "vector-array-ce+ir-shallow": ("vectors.npz", "mlp:width=4", "ce+ir-shallow"),
    "text-table-nld": ("text.csv", "linear", "nld"),
    "digits-ce": ("digits", "mlp:width=4", "ce"),
}


def write_sources(directory, count):
    """Write `count` samples in each format that a dataset reader accepts."""
    rng, labels = np.random.default_rng(count), np.arange(count) % 3
    names, templates = CLASS_NAMES[labels], np.random.default_rng(0).random((3, 2, 2, 3))
    blocks = templates.repeat(4, 1).repeat(4, 2)[labels]
    images = (255 * (0.6 * blocks + 0.4 * rng.random(blocks.shape))).astype(np.uint8)
    paths = [f"images/{name}/{index}.png" for index, name in enumerate(names)]
    for path, pixels in zip(paths, images, strict=True):
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(directory / path)
    pd.DataFrame({"file": paths, "label": names}).to_csv(directory / "paths.csv", index=False)
    np.savez(directory / "images.npz", x=images, y=labels, classes=CLASS_NAMES)
    np.savez(directory / "digits.npz", x=images[..., :1])

    vectors = np.eye(4)[labels] + rng.random((count, 4))
    vectors[::5, 1] = np.nan
    np.savez(directory / "vectors.npz", x=vectors, y=labels)
    columns = {
        "id": [f"tree-{index}" for index in range(count)],
        "height": vectors[:, 1].round(3),
        "soil": np.array(["clay", "loam", "sand"])[(labels + (rng.random(count) < 0.3)) % 3],
        "note": [f"an old {name} in plot {index % 11}" for index, name in enumerate(names)],
        "label": names,
    }
    pd.DataFrame(columns).to_csv(directory / "text.csv", index=False)


def predict_new_samples(name, directory):
    """Load the model `name`, and predict six samples that it was not trained on."""
    write_sources(directory, 6)
    path, dataset = directory / "model.safetensors", MODELS[name][0]
    path.write_bytes(zstd.decompress((MODELS_DIRECTORY / f"{name}.safetensors.zst").read_bytes()))
    source = directory / ("digits.npz" if dataset == "digits" else dataset)
    predictions = nlbench.load_model(path, plugin=PLUGIN_FILES).predict(source)
    return {column: predictions[column].tolist() for column in ("id", "label", "confidence")}


def export_model(name):
    dataset, backbone, method = MODELS[name]
    write_sources(Path(), 60)
    recipe = "lr=0.001:epochs=1" if method == "sparse" else "lr=0.05:epochs=6"
    nlbench.run(
        dataset=dataset,
        backbone=backbone,
        methods=method,
        noise="uniform:0.5" if "rog" in method else "uniform:0.1",  # Else rog saturates at 1.
        recipe=f"sgd:weight_decay=0:batch=8:{recipe}",
        seeds=1,
        plugin=PLUGIN_FILES,
        debug=True,
        precision="float32",
    )
    nlbench.export("results", method, "exported", plugin=PLUGIN_FILES)
    compressed = zstd.compress(Path("exported").read_bytes(), 19)
    (MODELS_DIRECTORY / f"{name}.safetensors.zst").write_bytes(compressed)


def read_predictions():
    return json.loads(PREDICTIONS_PATH.read_text(encoding="utf-8"))


def export_missing_models():
    predictions = read_predictions()
    for name in [name for name in MODELS if name not in predictions]:
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            os.environ["NLBENCH_CACHE"] = f"{directory}/store"
            export_model(name)
            predictions[name] = predict_new_samples(name, Path("new"))
        predictions[name]["confidence"] = np.round(predictions[name]["confidence"], 6).tolist()
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in predictions.items())
        PREDICTIONS_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    export_missing_models()
