"""timm's pretrained models as encoders.

The head is in another module, so that editing it does not invalidate the extracted features.
"""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

import torch
lazy from huggingface_hub import hf_hub_download, try_to_load_from_cache

import nlbench
from nlbench_plugins.backbones._pretrained import (
    Extractor,
    PretrainedEncoder,
    require_pretrained_extra,
)

WEIGHTS_FILE = "model.safetensors"
MODEL_ALIASES = {"dinov2-small": ("vit_small_patch14_dinov2.lvd142m", 112)}
SIZE_DESCRIPTION = "image side in pixels; by default the model's own"


def import_timm() -> Any:
    require_pretrained_extra("timm")
    import timm

    return timm


class TimmFeatures(PretrainedEncoder):
    version = 1
    model: str = ""
    size: int | None = None

    @classmethod
    def from_name(cls, name: str, size: int | None) -> Self:
        model, default_size = MODEL_ALIASES.get(name.lower(), (name.removeprefix("timm/"), None))
        return cls(model=model, size=size or default_size)

    def get_configuration(self) -> Any:
        timm = import_timm()
        model_names = timm.list_pretrained()
        architectures = {name.split(".")[0] for name in model_names}
        if self.model not in model_names and self.model not in architectures:
            nearest = get_close_matches(self.model, [*model_names, *MODEL_ALIASES], n=1)
            advice = f"did you mean '{nearest[0]}'?" if nearest else "see timm.list_pretrained()"
            raise nlbench.UsageError(f"timm has no pretrained model '{self.model}'; {advice}")
        return timm.get_pretrained_cfg(self.model)

    def weights(self, download: bool) -> Path:
        repository = self.get_configuration().hf_hub_id
        if not repository:
            raise nlbench.UsageError(
                f"{self.model} has no weights on huggingface.co; choose another"
            )
        if isinstance(cached := try_to_load_from_cache(repository, WEIGHTS_FILE), str):
            return Path(cached)
        command = f"hf download {repository} {WEIGHTS_FILE}"
        message = f"the weights of {self.model} are missing: run `{command}`"
        if not download:
            raise nlbench.MissingData(message)
        try:
            return Path(hf_hub_download(repository, WEIGHTS_FILE))
        except Exception as error:
            raise nlbench.MissingData(f"{message} (the download failed: {error})") from None

    def load_network(
        self, device: torch.device
    ) -> tuple[Extractor, int, Sequence[float], Sequence[float]]:
        network, side, mean, deviation = self.create_network(is_pretrained=True)
        return network.to(device).eval(), side, mean, deviation

    def create_network(
        self, is_pretrained: bool
    ) -> tuple[Any, int, Sequence[float], Sequence[float]]:
        """As `load_network`, on the CPU. Without `is_pretrained` it needs no file."""
        configuration = self.get_configuration()
        side = self.size or configuration.input_size[-1]
        overlay = {"file": str(self.weights(download=False))} if is_pretrained else None
        network = import_timm().create_model(
            self.model,
            pretrained=is_pretrained,
            pretrained_cfg_overlay=overlay,
            num_classes=0,
            img_size=side if configuration.fixed_input_size else None,
        )
        return network, side, configuration.mean, configuration.std
