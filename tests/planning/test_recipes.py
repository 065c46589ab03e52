"""Recipes, a method's own settings, and presets."""

from pathlib import Path

import numpy as np
import pytest
import torch
from pydantic import Field
from torch.optim import lr_scheduler

import nlbench
from nlbench.testing.problems import Problem
from nlbench_plugins.datasets.digits import Digits
from tests.helpers import REGISTRY, quick, read_curves, write

SCHEDULES = {
    "milestones in epochs": (
        {"schedule": "step", "milestones": "6/3", "gamma": 0.2},
        lambda optimiser: lr_scheduler.MultiStepLR(optimiser, [3, 6], 0.2),
    ),
    "milestones in fractions": (
        {"schedule": "step", "milestones": [0.25]},
        lambda optimiser: lr_scheduler.MultiStepLR(optimiser, [3]),
    ),
    "min_lr": (
        {"min_lr": 0.1},
        lambda optimiser: lr_scheduler.CosineAnnealingLR(optimiser, 12, 0.1),
    ),
    "restarts": ({"restarts": 2}, lambda each: lr_scheduler.CosineAnnealingWarmRestarts(each, 4)),
    "warmup": (
        {"schedule": "constant", "warmup": 4},
        lambda optimiser: lr_scheduler.LinearLR(optimiser, 1e-12, total_iters=4),
    ),
}


@pytest.mark.parametrize(("settings", "create_scheduler"), SCHEDULES.values(), ids=SCHEDULES)
def test_schedules_match_pytorch(settings, create_scheduler):
    recipe = nlbench.Recipe(lr=1, epochs=12).override(settings)
    scheduler = create_scheduler(optimiser := torch.optim.SGD([torch.zeros(1)], lr=1))
    for epoch in range(12):
        assert recipe.compute_learning_rate(epoch / 12) == pytest.approx(
            scheduler.get_last_lr()[0], abs=1e-9
        )
        optimiser.step()
        scheduler.step()


@pytest.mark.parametrize(
    ("settings", "create_optimiser"),
    [
        ({"optimiser": "adamw"}, lambda weights: torch.optim.AdamW(weights, 0.1, weight_decay=0.5)),
        (
            {"nesterov": True},
            lambda each: torch.optim.SGD(each, 0.1, 0.9, weight_decay=0.5, nesterov=True),
        ),
    ],
    ids=["adamw", "nesterov"],
)
def test_optimisers_match_pytorch(settings, create_optimiser):
    class Quadratic(nlbench.TrainingMethod):
        def start(self):
            self.expected = self.run.network.head.bias.detach().clone().requires_grad_()
            self.reference = create_optimiser([self.expected])

        def step(self, batch):
            self.reference.zero_grad()
            (self.expected - 1).square().sum().backward()
            self.reference.step()
            return (self.run.network.head.bias - 1).square().sum()

    problem, plugin = Problem(epochs=2), Quadratic()
    trainer = problem.create_trainer(problem.create_noisy_data(plugin))
    trained = trainer.train(plugin, lr=0.1, weight_decay=0.5, schedule="constant", **settings)
    torch.testing.assert_close(trained.last.network.head.bias, plugin.expected)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("milestones=10/20", "milestones has no effect without schedule=step"),
        ("adam:nesterov=true", "nesterov has no effect without optimiser=sgd"),
        ("min_lr=1", "min_lr=1 exceeds lr=0.05"),
        ("schedule=constant:min_lr=0.01", "min_lr has no effect without schedule=cosine or"),
        ("warmup=5", "warmup and milestones must come before the last epoch ends"),
        ("schedule=step:milestones=150/225", "must come before the last epoch ends"),
        ("augment=", "augment= is not allowed"),
        ("schedule=step:milestones=-1", "give positive numbers"),
        ("augment=crop-flop", "unknown augmentation 'crop-flop'; did you mean 'crop-flip'"),
    ],
)
def test_an_ineffective_recipe_is_refused_before_any_training(recipe, message, computed):
    with pytest.raises(nlbench.UsageError, match=message):
        quick(methods="ce", recipe=recipe)
    with pytest.raises(nlbench.UsageError, match=message):
        quick(
            methods="gce:recipe."
            + recipe.replace("adam", "optimiser=adam").replace(":", ":recipe.")
        )
    assert computed == []


class Scheduled(Digits):
    name = "scheduled"
    recipe = {"epochs": 8, "nesterov": True, "warmup": 2, "schedule": "step", "milestones": [4, 6]}


def resolve_recipe(**settings):
    return quick(dataset=Scheduled, methods="ce", **settings).table.recipe.iloc[-1]


def test_inherited_keys_adapt_to_the_ones_that_are_overridden():
    assert resolve_recipe().endswith("augment=none:nesterov=true:warmup=0.25")
    assert resolve_recipe(recipe="adam:schedule=cosine").endswith("augment=none:warmup=0.25")
    shortened = resolve_recipe(recipe="epochs=100:milestones=30/60")
    assert shortened.endswith(
        "epochs=2:batch=128:augment=none:nesterov=true:warmup=0.25:milestones=0.3/0.6"
    )


def test_a_recipe_from_results_csv_inherits_no_setting():
    complete = nlbench.Recipe(epochs=2).spec
    assert resolve_recipe(recipe=complete) == complete


def test_an_attribute_assigned_to_a_recipe_takes_effect():
    (recipe := nlbench.Recipe()).lr = 0.5
    assert resolve_recipe(recipe=recipe).startswith("sgd:lr=0.5:")


def test_a_methods_recipe_overrides_its_complete_preset_which_keeps_only_the_validation_split():
    class Complete(nlbench.TrainingMethod):
        name = "complete"
        settings = nlbench.Recipe(
            epochs=8, schedule="step", milestones=2
        ).get_identifying_parameters()
        presets = {"none": {f"recipe.{key}": value for key, value in settings.items()}}

    cell = nlbench.Recipe(validation=0, nesterov=True)
    assert Complete().apply_recipe_settings(cell) is cell
    changes = {"recipe.epochs": 4}, {"recipe.schedule": "cosine"}
    assert [
        Complete(preset="none", **each).apply_recipe_settings(cell).format_differences(cell)
        for each in changes
    ] == ["schedule=step:epochs=4:nesterov=false:milestones=0.25", "epochs=8:nesterov=false"]


def test_a_subclass_of_the_strong_augmentation_does_not_inherit_its_alias():
    source = """
        from nlbench_plugins.augmentations.randaugment import RandAugment
        class Mine(RandAugment):
            name = "mine"
    """
    results = quick(
        methods="ce",
        recipe="augment=crop+mine:augment.count=1",
        plugin=write("mine.py", source),
        epochs=1,
    )
    assert results.table.recipe[0].endswith("augment=crop+mine:augment.count=1")


def test_an_augmentations_parameters_are_dotted_keys():
    recipe = quick(methods="ce", recipe="augment=Strong:augment.count=1", epochs=1).table.recipe[0]
    assert recipe.endswith(":augment=randaugment:augment.count=1")
    assert quick(methods="ce", recipe=recipe, epochs=1).table.recipe.tolist() == [recipe]


class Longer(nlbench.TrainingMethod):
    name, version = "longer", 1

    def fit(self, trainer):
        return trainer.train(self, epochs=7)


def test_a_row_records_its_own_epochs_and_every_table_says_so(cli):
    results = quick(
        methods=[Longer, (Longer, "rog"), "ce:recipe.lr=0.01", "ir-shallow"], noise="none,pair:0.2"
    )
    table = results.table.query("noise == 'none'")
    assert table.epochs.fillna(0).tolist() == [2, 7, 7, 2, 0]
    assert table.method_recipe.tolist() == ["", "epochs=7", "epochs=7", "lr=0.01", ""]
    note = "longer departs from the recipe: epochs=7"
    # Markdown has the overall table, the matrix and two cells; LaTeX has the first two.
    assert Path("results/leaderboard.md").read_text().count(note) == 4
    assert Path("results/leaderboard.tex").read_text().count(note) == 2
    assert note in Path("results/leaderboard.html").read_text()
    assert cli("report", "results")[1].count(note) == 3


def test_a_methods_own_setting_trains_as_that_recipe_would():
    own = quick(methods="ce:recipe.lr=0.01:recipe.epochs=3", out="own").table
    shared = quick(methods="ce", recipe="lr=0.01", epochs=3, out="shared").table
    assert own["map"][1] == shared["map"][0] != own["map"][0]


class Published(nlbench.TrainingMethod):
    name, version = "published", 1
    presets = {"cifar-10": {"scale": 3, "recipe.epochs": 4, "recipe.augment": "crop"}}
    tunable = {"scale": (1, 2), "shift": (0, 1)}
    scale: float = Field(1, gt=0)
    shift: int = 0


def test_a_preset_sets_parameters_and_recipe_and_can_be_overridden():
    preset = Published(preset="CIFAR_10")
    assert (preset.scale, preset.spec) == (3, "published:preset=cifar-10")
    assert preset.clone(scale=1).spec == "published:scale=1:preset=cifar-10"
    table = quick(methods=[Published, preset, preset.clone(**{"recipe.epochs": 3})]).table
    assert table.method_recipe.tolist() == [
        "",
        "",
        "epochs=4:augment=crop",
        "epochs=3:augment=crop",
    ]
    with pytest.raises(nlbench.UsageError, match="preset=mnist is not allowed"):
        Published(preset="mnist")


def test_annotated_presets_are_ordinary_parameters():
    class Own(nlbench.TrainingMethod):
        name = "own"
        presets: int = 3
        preset: str = "a"

    assert (
        REGISTRY.build_plugin("method", Own(preset="b", presets=4)).spec == "own:presets=4:preset=b"
    )


def test_tuning_keeps_a_parameter_that_is_set_to_its_default(computed):
    table = quick(methods="gce:q=0.7,sce:alpha=none", tune=3).table
    assert table.method[1] == "gce:q=0.7"
    assert table.trials.tolist() == [3, 3, 3]
    assert not any("alpha" in spec or "q=" in spec for kind, spec in computed if kind == "Train")


def test_without_a_validation_split_all_samples_train_and_nothing_stops_early():
    class Counter(nlbench.TrainingMethod):
        name = "counter"

        def start(self):
            sizes.append((len(self.run.labels), len(self.run.data.validation)))

    sizes, settings = [], {"recipe": "validation=0", "seeds": [3, 1], "backbone": "small-cnn"}
    table = quick(methods=[Counter, "rog", "rog:weights=equal", "ir-shallow"], **settings).table
    assert sizes == [(1297, 0)] * 2
    assert table.status[:5].tolist() == ["ok", "ok", "skipped", "ok", "ok"]
    assert np.isnan(table[["validation_accuracy", "accuracy_early_stopped"]]).all(axis=None)
    assert "validation_accuracy" not in read_curves("results")
    assert [
        nlbench.export("results", name, "model").info["seed"] for name in ("ce", "ir-shallow")
    ] == [1, 1]
    with pytest.raises(nlbench.UsageError, match="--tune chooses by the validation split"):
        quick(methods="gce", tune=2, **settings)


def test_a_preset_that_was_chosen_for_the_true_noise_is_a_privilege():
    class Published(nlbench.TrainingMethod):
        name = "published"
        presets = {"general": {"recipe.lr": 0.1}, "uniform-40": {"recipe.lr": 0.2}}
        noise_specific_presets = ("uniform-40",)

    results = quick(methods=[Published(preset="general"), Published(preset="Uniform_40")])
    assert results.table.privileges.tolist() == ["", "", "noise-setting"]
    assert len(nlbench.report("results", privileges="none").table) == 2
