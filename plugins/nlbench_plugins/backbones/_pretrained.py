"""Pretrained networks as encoders."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate
lazy from torchvision.models import AlexNet_Weights, alexnet

import nlbench

BATCH_SIZE = 32
Extractor = Callable[[Tensor], Tensor]


def require_pretrained_extra(distribution: str) -> None:
    """Raise a `UsageError` if `distribution` is not installed. This does not import it."""
    if find_spec(distribution.replace("-", "_")) is None:
        raise nlbench.UsageError(
            f"this pretrained backbone needs {distribution}: pip install {distribution}, or "
            "nlbench's [pretrained] extra"
        )


class PretrainedEncoder(nlbench.Encoder):
    @abstractmethod
    def load_network(
        self, device: torch.device
    ) -> tuple[Extractor, int, Sequence[float], Sequence[float]]:
        """Return the network, its input side in pixels, and each channel's mean and deviation."""

    @torch.inference_mode()
    def encode(self, images: np.ndarray, device: torch.device, bfloat16: bool) -> np.ndarray:
        network, side, *statistics = self.load_network(device)
        mean, deviation = torch.tensor(statistics, device=device)[:, :, None, None]
        vectors = []
        for start in range(0, len(images), BATCH_SIZE):
            pixels = torch.tensor(images[start : start + BATCH_SIZE], device=device)
            batch = pixels.permute(0, 3, 1, 2)
            batch = interpolate(batch / 255, (side, side), mode="bicubic", antialias=True)
            with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
                vectors.append(network((batch.clamp(0, 1) - mean) / deviation).float())
        return torch.cat(vectors).cpu().numpy()


class AlexNetFeatures(PretrainedEncoder):
    """The 4,096 inputs of the last layer of torchvision's ImageNet AlexNet."""

    version = 1

    def weights(self, download: bool) -> Path:
        url = AlexNet_Weights.IMAGENET1K_V1.url
        path = Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
        message = f"AlexNet's weights are missing: save {url} as {path}"
        if not (path.is_file() or download):
            raise nlbench.MissingData(message)
        if not path.is_file():
            try:
                torch.hub.load_state_dict_from_url(url, check_hash=True, weights_only=True)
            except (OSError, RuntimeError) as error:
                raise nlbench.MissingData(f"{message} (the download failed: {error})") from None
        return path

    def load_network(
        self, device: torch.device
    ) -> tuple[Extractor, int, Sequence[float], Sequence[float]]:
        network, preset = alexnet(), AlexNet_Weights.IMAGENET1K_V1.transforms()
        network.load_state_dict(torch.load(self.weights(download=False), weights_only=True))
        del network.classifier[-1]
        return network.to(device).eval(), preset.crop_size[0], preset.mean, preset.std
