"""The trials of `--tune`: the method as given, then draws of its parameters and its recipe."""

import math
from collections.abc import Container
from dataclasses import replace
from typing import Any

from nlbench.api import Method, Range, Recipe, TrainingMethod, stream
from nlbench.planning.rows import PlannedRow
from nlbench.registry.pipeline import Pipeline
from nlbench.store import Store

# Draws may repeat an earlier trial, and a small set of choices may run out.
ATTEMPTS_PER_TRIAL = 20
RECIPE_FACTORS = {"lr": Range(0.1, 4, log=True), "weight_decay": Range(0.1, 100, log=True)}
FALLBACK_WEIGHT_DECAY = 1e-5
"""What the factors multiply if the recipe has no weight decay."""


def draw_trials(pipeline: Pipeline, budget: int, recipe: Recipe) -> list[Pipeline]:
    """The same on every seed, and a larger budget only adds to them."""
    trials = {replace(pipeline, is_tuned=False).spec: pipeline}
    for attempt in range(ATTEMPTS_PER_TRIAL * budget):
        if len(trials) == budget:
            break
        training = pipeline.training and vary_recipe(
            vary_method(pipeline.training, attempt), recipe, attempt
        )
        trial = Pipeline(training, vary_method(pipeline.classifier, attempt))
        trials.setdefault(trial.spec, trial)
    return list(trials.values())


def vary_recipe(method: TrainingMethod, cell_recipe: Recipe, attempt: int) -> TrainingMethod:
    """Every method gets the same factors on the same attempt, so none is luckier than another."""
    recipe, changes = method.apply_recipe_settings(cell_recipe), {}
    bases = {"lr": recipe.lr, "weight_decay": recipe.weight_decay or FALLBACK_WEIGHT_DECAY}
    for name, factors in RECIPE_FACTORS.items():
        if f"recipe.{name}" not in method.parameters.explicit_names:
            factor = interpolate_range(factors, stream("tune", "recipe", name, attempt).random())
            value = float(f"{factor * bases[name]:.3g}")
            changes[f"recipe.{name}"] = max(value, recipe.min_lr) if name == "lr" else value
    return method.clone(**changes)


def vary_method(method: Method | None, attempt: int) -> Any:
    """A parameter that the user set stays fixed, even if it was set to its default."""
    if method is None:
        return None
    changes = {}
    for name, options in method.tunable.items():
        if name not in method.parameters.explicit_names:
            quantile = stream("tune", method.name, name, attempt).random()
            if isinstance(options, Range):
                value = interpolate_range(options, quantile)
                changes[name] = (
                    round(value) if method.get_fields()[name].annotation is int else value
                )
            else:
                changes[name] = options[int(quantile * len(options))]
    return method.clone(**changes)


def interpolate_range(span: Range, quantile: float) -> float:
    if span.log:
        value = span.low * math.exp(quantile * math.log(span.high / span.low))
    else:
        value = span.low + quantile * (span.high - span.low)
    return min(max(float(f"{value:.3g}"), span.low), span.high)


def choose_trial(row: PlannedRow, store: Store, failed_keys: Container[str]) -> PlannedRow:
    """The earliest trial with the best noisy validation accuracy at the checkpoint that ranks."""
    if row.chosen_index is not None:
        return row
    checkpoint = row.columns.rank_by.replace("-", "_")
    accuracies = [
        -1 if key in failed_keys else store.read_info(key)["validation"][checkpoint]
        for key in (trial.fit.key for trial in row.trials)
    ]
    return replace(row, chosen_index=accuracies.index(max(accuracies)))
