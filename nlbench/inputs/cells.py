"""Expands a suite's grids into cells of validated plugins."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from typing import Any

from nlbench.api import Backbone, Dataset, Evaluation, Noise, OwnDataset, Recipe
from nlbench.defaults import DEFAULTS
from nlbench.errors import UsageError
from nlbench.inputs.cache import Input, InputCache
from nlbench.inputs.suite import Grid
from nlbench.inputs.sweeps import Sweeper, parse_sweeps
from nlbench.registry.pipeline import Pipeline
from nlbench.registry.registry import Registry
from nlbench.specs import BASELINE, Spec, normalise_name


@dataclass(frozen=True)
class Cell:
    """A dataset, backbone, recipe and noise, with what is to be run there."""

    dataset: Dataset
    backbone: Backbone
    recipe: Recipe
    noise: Noise
    data: Input
    seeds: list[int]
    pipelines: list[Pipeline]
    evaluations: list[Evaluation]
    sweep_points: list[dict[str, Any]]
    """The lines of sweeps.jsonl for this cell's grid."""

    @property
    def specs(self) -> dict[str, Any]:
        return {key: getattr(self, key).spec for key in ("dataset", "backbone", "recipe", "noise")}


def expand_grid(grid: Grid, inputs: InputCache, is_tuned: bool) -> list[Cell]:
    registry = inputs.registry
    sweeper = Sweeper(parse_sweeps(grid.sweep), registry)

    def build_all(kind: str, choices: Iterable[Any]) -> list[Any]:
        return drop_duplicates(
            each for choice in choices for each in sweeper.build_plugins(kind, choice)
        )

    def build_pipelines(choices: Iterable[Any]) -> list[Pipeline]:
        methods = [BASELINE, *(m for choice in choices for m in expand_all(choice, registry))]
        baseline, *others = (
            replace(registry.build_pipeline(m), is_tuned=is_tuned) for m in methods
        )
        return drop_duplicates(
            [baseline, *(each for p in others for each in sweeper.expand_pipeline(p))]
        )

    # A typing error is found here, before any dataset is loaded.
    listed = build_pipelines(grid.methods)
    evaluations = build_all("evaluation", grid.evaluations)
    datasets = build_all("dataset", grid.dataset)
    backbones = build_all("backbone", grid.backbone or ())
    noises = build_all("noise", grid.noise or ())
    requested = parse_recipe_settings(grid.recipe, registry)
    # --epochs rescales the schedule of a recipe that has a length of its own.
    length = {"epochs": grid.epochs} if grid.epochs else {}
    requested = length | requested
    is_complete = Recipe.is_complete(Recipe(**requested).parameters.explicit_names)

    cells, seeds = [], sorted(set(grid.seeds))
    for dataset in datasets:
        data, pipelines = inputs.load_dataset(dataset), listed
        is_own_table = isinstance(dataset, OwnDataset) and len(data.shapes.get("inputs", ())) == 2
        if is_own_table and "methods" not in grid.model_fields_set:
            pipelines = build_pipelines([*grid.methods, *DEFAULTS["table_methods"]])
        for backbone, noise in product(
            backbones or build_all("backbone", [data.info.get("backbone") or dataset.backbone]),
            noises or build_all("noise", dataset.default_noise),
        ):
            inherited = [dataset.recipe, data.info.get("recipe", {}), backbone.recipe]
            layers = [*([] if is_complete else inherited), requested, length]
            for recipe in build_all("recipe", [reduce(Recipe.override, layers, Recipe())]):
                if is_tuned and not recipe.validation:
                    raise UsageError(
                        "--tune chooses by the validation split, so it needs validation > 0"
                    )
                scored_by = drop_duplicates(adapt_evaluation(each, dataset) for each in evaluations)
                cells.append(
                    Cell(
                        dataset,
                        backbone,
                        recipe,
                        noise,
                        data,
                        seeds,
                        pipelines,
                        scored_by,
                        sweeper.points,
                    )
                )
    sweeper.validate_all_applied()
    return cells


def adapt_evaluation(evaluation: Evaluation, dataset: Dataset) -> Evaluation:
    """On long-tailed data some defaults differ, so that frequent classes do not decide ranks."""
    defaults = (
        DEFAULTS["long_tailed"].get(evaluation.name, {}) if dataset.imbalance_ratio > 1 else {}
    )
    explicit_names = evaluation.parameters.explicit_names
    return evaluation.clone(**{k: v for k, v in defaults.items() if k not in explicit_names})


def expand_all(choice: Any, registry: Registry) -> list[Any]:
    """`all` stands for every method without a required parameter."""
    if not (isinstance(choice, str) and normalise_name(choice) == "all"):
        return [choice]
    methods = (entry.plugin for entry in registry.list_entries("method"))
    return [method.name for method in methods if not method.get_required_names()]


def drop_duplicates(plugins: Iterable[Any]) -> list[Any]:
    """Each spec once. Two different classes under one name would share a row."""
    by_spec: dict[str, Any] = {}
    for plugin in plugins:
        first = by_spec.setdefault(plugin.spec, plugin)
        one, other = ([type(part) for part in getattr(p, "parts", [p])] for p in (first, plugin))
        if one != other:
            raise UsageError(f"two different plugins are named '{plugin.spec}'; rename one")
    return list(by_spec.values())


def parse_recipe_settings(recipe: Any, registry: Registry) -> dict[str, Any]:
    """The user's settings. The optimiser may be left out, as in `lr=0.1:batch=64`."""
    match recipe:
        case None:
            return {}
        case Recipe():
            return dict(registry.build_plugin("recipe", recipe).parameters)
        case Mapping():
            return {"optimiser" if key == "name" else key: value for key, value in recipe.items()}
        case str():
            spec = Spec.parse(f"recipe:{recipe}")
            return ({"optimiser": spec.value} if spec.value else {}) | dict(spec.parameters)
    raise UsageError(
        f"recipe={recipe!r} is not one recipe; give each its own [[grid]] or its own run"
    )
