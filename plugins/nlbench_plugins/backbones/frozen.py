import re
from difflib import get_close_matches

from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import normalize

import nlbench
from nlbench_plugins.backbones._sentence_transformers import SentenceFeatures
from nlbench_plugins.backbones._timm import MODEL_ALIASES, SIZE_DESCRIPTION, TimmFeatures

SENTENCE_ALIASES = {"minilm": "sentence-transformers/all-MiniLM-L6-v2"}
# architecture[.tag], as in resnet18.a1_in1k. Sentence encoders' names have hyphens or capitals.
TIMM_NAME = re.compile(r"timm/.*|[a-z0-9_]+(\.[\w-]+)?")


class Frozen(nlbench.Backbone):
    """A linear head on the features of a timm model or a sentence encoder, extracted once."""

    name, version = "frozen", 1
    recipe = {"optimiser": "sgd", "lr": 0.1, "weight_decay": 5e-4, "augment": "none", "epochs": 20}
    model: str = Field(
        description="dinov2-small, minilm, a timm model's name, or a sentence encoder's name or "
        "directory"
    )
    size: int | None = Field(None, ge=14, le=1024, description=SIZE_DESCRIPTION)
    scale: float = Field(8, gt=0, description="the L2 norm that each feature vector is scaled to")

    def encoder(self) -> nlbench.Encoder:
        name, aliases = self.model.lower(), [*MODEL_ALIASES, *SENTENCE_ALIASES]
        nearest = get_close_matches(name, aliases, 1, cutoff=0.85)
        if nearest and name not in aliases and "/" not in name:
            raise nlbench.UsageError(f"frozen has no model '{name}'; did you mean '{nearest[0]}'?")
        model = SENTENCE_ALIASES.get(name, self.model)
        if name in MODEL_ALIASES or TIMM_NAME.fullmatch(model):
            return TimmFeatures.from_name(model, self.size)
        if self.size:
            raise nlbench.UsageError(f"{self.spec}: size applies to images, and this takes texts")
        return SentenceFeatures(model=model)

    def build(self, shape: tuple[int, ...], classes: int) -> nlbench.Network:
        return nlbench.Network({"features": L2Normalisation(self.scale)}, shape[0], classes)


class L2Normalisation(nn.Module):
    def __init__(self, norm: float) -> None:
        super().__init__()
        self.norm = norm

    def forward(self, features: Tensor) -> Tensor:
        return self.norm * normalize(features)
