"""An exported model: one safetensors file, which loads without running stored code."""

import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from nlbench.api import Classifier, Encoder
from nlbench.api.dataset import select_weighted_features
from nlbench.errors import UsageError, format_error
from nlbench.files import replace_file_atomically
from nlbench.registry.discovery import load_registry
from nlbench.registry.registry import Registry
from nlbench.store import Record
from nlbench.store.sources import NUMERICAL_LIBRARIES
from nlbench.tasks.encoding import CHUNK_SIZE
from nlbench.tasks.failure import classify_error
from nlbench.tasks.fitting import select_features
from nlbench.tasks.text_encoding import encode_texts
from nlbench.tasks.weights import restore_model
from nlbench.training.devices import find_usable_devices, is_bfloat16_enabled, use_device
from nlbench.training.trainer import get_input_shape
lazy from nlbench.persistence import migration, state

FORMAT = 2
METADATA_KEY = "nlbench"
LIBRARIES = ("nlbench", "skops", "treelite", *NUMERICAL_LIBRARIES.values())


class ExportedModel:
    def __init__(self, path: Path, registry: Registry, device: str = "cpu") -> None:
        if not is_model_file(path):
            raise UsageError(f"{path} is not a model that nlbench export wrote")
        with safe_open(path, "numpy") as file:
            self.info: dict[str, Any] = json.loads(file.metadata()[METADATA_KEY])
        if self.info["format"] > FORMAT:
            raise UsageError(f"{path} has format {self.info['format']}; upgrade nlbench to read it")
        self.classes: list[str] = self.info["classes"]
        self.record, self.device = Record(load_file(path)), find_usable_devices(device)[0]
        self.reader: Any = registry.find_type("dataset", self.info["reader"])
        self.backbone = registry.build_plugin("backbone", self.info["backbone"])
        self.pipeline = registry.build_pipeline(self.info["method"])
        self.path, self.versions = path, dict(self.info.get("versions", {}))
        self.classifier = self.pipeline.classifier and self.load_classifier(
            self.pipeline.classifier
        )

    def load_classifier(self, template: Classifier) -> Classifier:
        archive, is_format_1 = self.record.arrays["classifier"].tobytes(), self.info["format"] == 1
        with self.convert_errors():
            if is_format_1 and (version := migration.find_sklearn_version(archive)):
                self.versions = {"nlbench": "0.1.0", "scikit-learn": version}
            changed, probe = self.find_changed_versions(), self.info.get("probe")
            if is_format_1 and "scikit-learn" in changed:  # Format 1 recorded no probe.
                warnings.warn(
                    f"{self.path} was exported with scikit-learn {changed['scikit-learn']}, and "
                    "its predictions under this version cannot be verified; export it again",
                    stacklevel=4,
                )
            try:
                classifier = state.restore_classifier(template, archive)
            except TypeError, ValueError:
                if not is_format_1:
                    raise
                return state.restore_classifier(template, archive, migrate=True)
            if changed and probe:  # On a second copy, since predict() may change the state.
                state.validate_probe(state.restore_classifier(template, archive), probe)
            return classifier

    def find_changed_versions(self) -> dict[str, str]:
        """The versions at export of the libraries that are now installed in another."""
        return {name: v for name, v in self.versions.items() if get_version(name) != v}

    @contextmanager
    def convert_errors(self) -> Iterator[None]:
        """Convert an error from the stored state to a `UsageError` that says what can load it."""
        try:
            yield
        except Exception as error:
            if isinstance(error, UsageError) or classify_error(error) != "exception":
                raise
            changed = ", ".join(f"{k} {v}" for k, v in self.find_changed_versions().items())
            advice = f"install {changed}" if changed else "install the plugins' versions"
            raise UsageError(
                f"{self.path} cannot be used here ({format_error(error)}); {advice}, with which it "
                "was exported, or export it again"
            ) from error

    def predict(self, source: Any, *, probabilities: bool = False) -> pd.DataFrame:
        """The id, label and confidence of each sample in a path, an array or a data frame.
        `probabilities` adds a column `p_CLASS` for each class."""
        ids, inputs = self.prepare_inputs(source)
        if not len(inputs):
            raise UsageError("there are no samples to label")
        chunks = (inputs[start : start + CHUNK_SIZE] for start in range(0, len(inputs), CHUNK_SIZE))
        with use_device(torch.device(self.device)):
            p = np.concatenate([self.probabilities(chunk) for chunk in chunks])
        labels = np.array(self.classes, object)[p.argmax(1)]
        table = pd.DataFrame({"id": ids, "label": labels, "confidence": p.max(1)})
        if probabilities:
            return table.join(pd.DataFrame(p, columns=self.classes).add_prefix("p_"))
        return table

    @property
    def encoder(self) -> Encoder | None:
        return self.pipeline.encoder or self.backbone.encoder()

    @property
    def bfloat16(self) -> bool:
        return self.info["bfloat16"] and is_bfloat16_enabled(self.device, "auto")

    def prepare_inputs(self, source: Any) -> tuple[list[str], np.ndarray]:
        """The ids and inputs of new samples. A text encoder's inputs are its vectors."""
        encoder, preprocessing = self.encoder, self.info["preprocessing"]
        if encoder is None or encoder.modality != "text":
            return self.reader.prepare(source, preprocessing)
        ids, texts = self.reader.read_texts(source, preprocessing)
        other_features = np.empty((len(ids), 0), np.float32)
        if not len(ids):
            return ids, other_features
        if (weights := self.reader.get_non_text_weights(preprocessing)).any():
            _, inputs = self.reader.prepare(source, preprocessing)
            other_features = select_weighted_features(inputs, weights)
        encoder.weights(download=True)
        with use_device(device := torch.device(self.device)):
            texts = np.array(texts, object)
            return ids, encode_texts(encoder, texts, other_features, device, self.bfloat16)

    def probabilities(self, inputs: np.ndarray) -> np.ndarray:
        """For prepared inputs, with a column for each of `classes`."""
        training, classifier = self.pipeline.training, self.classifier
        device = torch.device(self.device)
        if (encoder := self.encoder) and encoder.modality == "image":
            encoder.weights(download=True)
            inputs = encoder.encode(inputs, device, self.bfloat16)
        if inputs.ndim == 2:
            inputs = inputs.astype(np.float32)
            if not np.isfinite(inputs).all():
                raise UsageError("the inputs hold NaN or infinite values")
        with self.convert_errors():
            if training:
                weights, shape = (
                    self.record.select_arrays_by_prefix("weights/model"),
                    get_input_shape(inputs),
                )
                model = restore_model(
                    weights, self.backbone, training, shape, len(self.classes), device
                )
                if classifier is None:
                    return model.probabilities(inputs)
            assert classifier is not None
            return classifier.predict(
                select_features(classifier, model.taps(inputs)) if training else inputs
            )


def is_model_file(path: Path) -> bool:
    try:
        with safe_open(path, "numpy") as file:
            return METADATA_KEY in (file.metadata() or {})
    except OSError, SafetensorError:
        return False


def load_model(
    path: str | Path, plugin: Iterable[str | Path] = (), device: str = "auto"
) -> ExportedModel:
    return ExportedModel(Path(path), load_registry(plugin), device)


def get_version(distribution: str) -> str | None:
    return next((each.version for each in metadata.distributions(name=distribution)), None)


def save_model(path: Path, record: Record, plugin_packages: Iterable[str]) -> None:
    """`plugin_packages` may include names of plugin files, which have no version."""
    names = (*LIBRARIES, *plugin_packages)
    versions = {name: version for name in names if (version := get_version(name))}
    info = {"format": FORMAT, "versions": versions, **record.info}
    with replace_file_atomically(path) as temporary_path:
        save_file(dict(record.arrays), temporary_path, {METADATA_KEY: json.dumps(info)})
