"""Finds the settings that distinguish recipes."""

from collections.abc import Iterable


def find_recipe_differences(recipes: Iterable[str]) -> dict[str, str]:
    """Map each recipe to its settings that some other recipe lacks, as in `lr=0.1:epochs=5`."""
    settings = {recipe: recipe.split(":") for recipe in recipes}
    return {
        recipe: ":".join(s for s in own if any(s not in other for other in settings.values()))
        for recipe, own in settings.items()
    }
