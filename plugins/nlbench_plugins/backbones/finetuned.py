from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import interpolate

import nlbench
from nlbench_plugins.backbones._images import validate_image_shape
from nlbench_plugins.backbones._timm import SIZE_DESCRIPTION, TimmFeatures

TAP_COUNT = 3
RECIPE = {
    "optimiser": "adamw",
    "weight_decay": 0.01,
    "schedule": "cosine",
    "warmup": 0.1,
    "epochs": 10,
    "batch": 32,
}


class FineTuned(nlbench.Backbone):
    """A pretrained timm model with a new head. All of its layers are trained."""

    name, version = "finetuned", 1
    aliases = ("fine-tuned",)
    model: str = Field(description="a timm model's name, or dinov2-small")
    size: int | None = Field(None, ge=14, le=1024, description=SIZE_DESCRIPTION)

    @property
    def source(self) -> TimmFeatures:
        return TimmFeatures.from_name(self.model, self.size)

    @cached_property
    def recipe(self) -> Mapping[str, Any]:  # type: ignore[override]
        """Networks with batch normalisation need a higher learning rate than transformers do."""
        model, *_ = self.source.create_network(is_pretrained=False)
        has_batch_norm = any(isinstance(layer, nn.BatchNorm2d) for layer in model.modules())
        return RECIPE | {"lr": 1e-3 if has_batch_norm else 5e-5}

    def build(self, shape: tuple[int, ...], classes: int) -> nlbench.Network:
        if (channels := validate_image_shape(self, shape, 1)[0]) not in (1, 3):
            raise nlbench.Unsupported(f"{self.spec} needs 1 or 3 channels, not {channels}")
        return TimmNetwork(*self.source.create_network(is_pretrained=False), classes)

    def find_pretrained_weights(self, download: bool) -> Path:
        return self.source.weights(download)

    def load_pretrained_weights(self, network: nlbench.Network) -> None:
        # timm adapts the weights to the image size, as a ViT's position embeddings need.
        pretrained, *_ = self.source.create_network(is_pretrained=True)
        network.get_submodule("stages.features.model").load_state_dict(pretrained.state_dict())


class TimmStage(nn.Module):
    """Resizes images to `side`, and returns the model's pooled features."""

    def __init__(self, model: Any, side: int) -> None:
        super().__init__()
        self.model, self.side = model, side

    def resize_images(self, images: Tensor) -> Tensor:
        if images.shape[2:] == (self.side, self.side):
            return images
        return interpolate(images, (self.side, self.side), mode="bilinear", antialias=True)

    def forward(self, images: Tensor) -> Tensor:
        return self.model(self.resize_images(images))

    def compute_taps(self, images: Tensor) -> dict[str, Tensor]:
        """The stages or blocks before the last, if timm exposes them, and the features."""
        if not hasattr(self.model, "forward_intermediates"):
            return {"features": self(images)}
        stage_count = len(self.model.feature_info)
        final, maps = self.model.forward_intermediates(
            self.resize_images(images), indices=min(TAP_COUNT, stage_count), output_fmt="NCHW"
        )
        numbered = enumerate(maps[:-1], start=stage_count - len(maps) + 1)
        taps = {f"stage{number}": each.mean((2, 3)) for number, each in numbered}
        return taps | {"features": self.model.forward_head(final)}


class TimmNetwork(nlbench.Network):
    def __init__(
        self, model: Any, side: int, mean: Sequence[float], deviation: Sequence[float], classes: int
    ) -> None:
        self.pretraining_statistics = torch.tensor(mean), torch.tensor(deviation)
        super().__init__({"features": TimmStage(model, side)}, model.head_hidden_size, classes)

    def set_input_statistics(self, mean: Tensor, deviation: Tensor) -> None:
        """Keep the statistics of pretraining. They broadcast a grey image to three channels."""
        super().set_input_statistics(*self.pretraining_statistics)

    def taps(self, inputs: Tensor) -> dict[str, Tensor]:
        stage: Any = self.stages["features"]
        return stage.compute_taps(inputs * self.scale + self.shift)
