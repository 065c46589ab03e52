"""How the methods of a cell are optimised."""

import math
from collections.abc import Mapping, Set
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from nlbench.api.augmentation import AugmentationSpec
from nlbench.api.parameters import OmittedAt, normalise_parameters
from nlbench.api.plugin import Plugin
from nlbench.errors import UsageError
from nlbench.specs import Spec, format_value

DEFAULT_LEARNING_RATES = {"sgd": 0.03, "adam": 1e-3, "adamw": 1e-3}
# Each of these keys has an effect only while another key has one of these values.
PRECONDITIONS = {
    "nesterov": ("optimiser", ["sgd"]),
    "milestones": ("schedule", ["step"]),
    "gamma": ("schedule", ["step"]),
    "restarts": ("schedule", ["cosine"]),
    "min_lr": ("schedule", ["cosine", "step", "linear"]),
}


def format_milestones(value: Any) -> str:
    """Join a list by `/`, since a comma separates specs."""
    parts = value if isinstance(value, list | tuple) else str(value).split("/")
    with suppress(TypeError, ValueError):
        if (milestones := sorted(map(float, parts))) and all(each > 0 for each in milestones):
            return "/".join(map(format_value, milestones))
    raise ValueError("give positive numbers joined by /, as in 150/225")


class Recipe(Plugin):
    """The optimiser, schedule, length, batch size, augmentation and validation split.

    `warmup` and `milestones` are fractions of the run if they are below 1, and epochs otherwise.
    """

    kind = name = "recipe"

    optimiser: Literal["sgd", "adam", "adamw"] = "sgd"
    lr: float = Field(DEFAULT_LEARNING_RATES["sgd"], gt=0, description="the peak learning rate")
    momentum: float = Field(0.9, ge=0, lt=1, description="β₁ for Adam")
    weight_decay: float = Field(5e-5, ge=0)
    schedule: Literal["cosine", "step", "linear", "constant"] = "cosine"
    epochs: int = Field(40, ge=1)
    batch: int = Field(128, ge=2)
    augment: AugmentationSpec = Field("none", min_length=1)
    nesterov: Annotated[bool, OmittedAt(False)] = False
    warmup: Annotated[float, OmittedAt(0)] = Field(0, ge=0, description="a linear rise from 0")
    milestones: Annotated[str, BeforeValidator(format_milestones), OmittedAt("0.5/0.75")] = (
        "0.5/0.75"
    )
    gamma: Annotated[float, OmittedAt(0.1)] = Field(0.1, gt=0, description="a milestone's factor")
    restarts: Annotated[int, OmittedAt(0)] = Field(0, ge=0, description="of the cosine")
    min_lr: Annotated[float, OmittedAt(0)] = Field(0, ge=0, description="the schedule's minimum")
    validation: Annotated[float, OmittedAt(0.1)] = Field(
        0.1, ge=0, le=0.5, description="the fraction of the noisy training set that is held out"
    )

    @staticmethod
    def is_complete(names: Set[str]) -> bool:
        """Whether these keys are all those of a spec in results.csv, which inherits nothing."""
        return names >= Recipe().get_identifying_parameters().keys()

    def override(self, settings: Mapping[str, Any]) -> Recipe:
        """Apply `settings`, and adapt the inherited keys that depend on them."""
        changes = normalise_parameters(Recipe, settings, self.parameters)
        recipe, adapted = self.clone(**changes), dict[str, Any]()
        if recipe.optimiser != self.optimiser:
            adapted["lr"] = DEFAULT_LEARNING_RATES[recipe.optimiser]
        if recipe.epochs != self.epochs:  # Times in epochs keep their fractions of the run.
            adapted["warmup"] = self.convert_to_fraction(self.warmup)
            adapted["milestones"] = self.milestone_fractions
        for key, (other_key, expected) in PRECONDITIONS.items():
            if recipe.parameters[other_key] not in expected:
                if key in changes and key in recipe.get_changed_names():
                    raise UsageError(
                        f"recipe: {key} has no effect without {other_key}={' or '.join(expected)}"
                    )
                adapted[key] = recipe.parameters.defaults[key]
        recipe = recipe.clone(**adapted | changes)
        recipe.validate_schedule()
        return recipe

    def validate_schedule(self) -> None:
        if max(self.convert_to_fraction(self.warmup), *self.milestone_fractions) >= 1:
            raise UsageError(
                f"recipe {self.spec}: warmup and milestones must come before the last epoch ends"
            )
        if self.min_lr > self.lr:
            raise UsageError(f"recipe: min_lr={self.min_lr:g} exceeds lr={self.lr:g}")
        if self.nesterov and not self.momentum:
            raise UsageError("recipe: nesterov has no effect with momentum=0")

    @property
    def milestone_fractions(self) -> list[float]:
        return [self.convert_to_fraction(float(each)) for each in self.milestones.split("/")]

    def compute_learning_rate(self, progress: float) -> float:
        """The learning rate when the fraction `progress` of the run is done."""
        span, warmup = self.lr - self.min_lr, self.convert_to_fraction(self.warmup)
        match self.schedule:
            case "cosine":
                phase = progress * (self.restarts + 1) % 1
                scheduled = self.min_lr + span * (1 + math.cos(math.pi * phase)) / 2
            case "linear":
                scheduled = self.min_lr + span * min(1, (1 - progress) / 0.6)
            case "step":
                passed_count = sum(progress >= fraction for fraction in self.milestone_fractions)
                scheduled = max(self.min_lr, self.lr * self.gamma**passed_count)
            case _:
                scheduled = self.lr
        return scheduled * (progress / warmup if progress < warmup else 1)

    def convert_to_fraction(self, time: float) -> float:
        return time if time < 1 else time / self.epochs

    def format_differences(self, other: Recipe) -> str:
        """The settings in which this recipe departs from `other`, as in `lr=0.1:epochs=7`."""
        names = [key for key, value in self.parameters.items() if value != other.parameters[key]]
        return str(Spec("", None, self.flatten_parameters(names))).removeprefix(":")

    @property
    def spec(self) -> str:
        """Defaults are included, because a key that is left out would come from the dataset."""
        settings = self.flatten_parameters(self.get_identifying_parameters())
        return str(Spec(settings.pop("optimiser"), None, settings))
