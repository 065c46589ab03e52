"""The models of the sentence-transformers library as encoders."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
lazy from huggingface_hub import snapshot_download
lazy from huggingface_hub.utils import filter_repo_objects

import nlbench
from nlbench_plugins.backbones._pretrained import BATCH_SIZE, require_pretrained_extra

# The files that determine the vectors: configuration, tokenizer, and weights in either format.
SHARED_PATTERNS = ["*.json", "*.txt", "*.model", "*/pytorch_model.bin"]
WEIGHTS_PATTERNS = ["*.safetensors", "pytorch_model*.bin"]
IGNORED_PATTERNS = ["onnx/*", "openvino/*", "data_config.json", ".*"]


class SentenceFeatures(nlbench.Encoder):
    """A sentence encoder's embeddings, scaled to unit length."""

    version = 1
    modality = "text"
    model: str = ""

    def weights(self, download: bool) -> list[Path]:
        return list_model_files(self.find_directory(download))

    def find_directory(self, download: bool) -> Path:
        """The directory that `model` names, or else its snapshot in the Hugging Face cache."""
        require_pretrained_extra("sentence-transformers")
        if is_local_model(self.model):
            if not list_model_files(directory := Path(self.model).expanduser()):
                raise nlbench.UsageError(f"{self.model} is not a directory with a model's weights")
            return directory
        repository = self.model if "/" in self.model else f"sentence-transformers/{self.model}"
        with suppress(OSError, ValueError):
            return fetch_snapshot(repository, local_files_only=True)
        message = f"the sentence encoder {repository} is missing: run `hf download {repository}`"
        if not download:
            raise nlbench.MissingData(message)
        try:
            return fetch_snapshot(repository, local_files_only=False)
        except Exception as error:
            raise nlbench.MissingData(f"{message} (the download failed: {error})") from None

    def load_network(self, device: torch.device) -> Any:
        directory = self.find_directory(download=False)
        from sentence_transformers import SentenceTransformer
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        return SentenceTransformer(str(directory), device=str(device)).float()

    def encode(self, texts: np.ndarray, device: torch.device, bfloat16: bool) -> np.ndarray:
        network = self.load_network(device)
        # The library sorts the texts by length, so that a batch has little padding.
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            vectors = network.encode(
                list(texts), batch_size=BATCH_SIZE, convert_to_tensor=True, show_progress_bar=False
            )
        return torch.nn.functional.normalize(vectors.float()).cpu().numpy()


def is_local_model(model: str) -> bool:
    """A bare name is never a path, so a directory called `minilm` shadows no model."""
    is_relative = model.startswith((".", "~")) or ("/" in model and Path(model).is_dir())
    return is_relative or Path(model).is_absolute()


def fetch_snapshot(repository: str, local_files_only: bool) -> Path:
    """Fetch the weights in one format only, since many repositories have both."""
    for weights_pattern in WEIGHTS_PATTERNS:
        directory = snapshot_download(
            repository,
            allow_patterns=[*SHARED_PATTERNS, weights_pattern],
            ignore_patterns=IGNORED_PATTERNS,
            local_files_only=local_files_only,
            max_workers=1,  # One file has nearly all the bytes, so one connection is enough.
        )
        if list_model_files(Path(directory)):
            return Path(directory)
    raise FileNotFoundError(f"no file matches {' or '.join(WEIGHTS_PATTERNS)}")


def list_model_files(directory: Path) -> list[Path]:
    """The files that identify the model, or none if `directory` has no weights."""
    for weights_pattern in WEIGHTS_PATTERNS:
        if any(directory.glob(weights_pattern)):
            names = sorted(each.relative_to(directory).as_posix() for each in directory.rglob("*"))
            selected = filter_repo_objects(
                names,
                allow_patterns=[*SHARED_PATTERNS, weights_pattern],
                ignore_patterns=IGNORED_PATTERNS,
            )
            return [directory / name for name in selected]
    return []
