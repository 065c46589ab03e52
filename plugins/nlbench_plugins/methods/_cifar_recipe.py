"""The recipe that many authors use on CIFAR, from which their presets depart."""

from typing import Any

SHARED_SETTINGS = {
    "optimiser": "sgd",
    "lr": 0.02,
    "momentum": 0.9,
    "weight_decay": 5e-4,
    "batch": 128,
    "augment": "crop-flip",
}


def build_cifar_recipe(schedule: str, epochs: int, **settings: Any) -> dict[str, Any]:
    """Return a preset's `recipe.KEY` parameters. `settings` override `SHARED_SETTINGS`."""
    recipe = SHARED_SETTINGS | {"schedule": schedule, "epochs": epochs} | settings
    return {f"recipe.{key}": value for key, value in recipe.items()}
