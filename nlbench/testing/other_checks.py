"""Checks of the remaining kinds of plugin. Each docstring says how to fix a failure."""

import numpy as np
import torch

from nlbench.api import Augmentation, Backbone, Dataset, Evaluation, Fitted, Model, Truth, stream
from nlbench.errors import Unsupported
from nlbench.files import get_data_directory
from nlbench.store import compute_digest
from nlbench.tasks.predictions import SPLITS, StoredPredictions
from nlbench.tasks.records import create_dataset_record
from nlbench.testing.method_checks import assert_condition
from nlbench.testing.problems import CPU, Problem, create_plugin_context
from nlbench.testing.simulated_device import DEVICE, SimulatedDevice
from nlbench.training.trainer import get_input_shape


def build_model(backbone: Backbone) -> tuple[Model, np.ndarray]:
    """Return a model and inputs for it: images if `backbone` supports them, else vectors."""
    images = stream("images").integers(0, 256, (3, 32, 32, 3), np.uint8)
    vectors = images[:, 0, :, 0] / np.float32(255)
    inputs = vectors if backbone.encoder() else images
    try:
        return Model([backbone.build(get_input_shape(inputs), 7)]), inputs
    except Unsupported:
        return Model([backbone.build(get_input_shape(vectors), 7)]), vectors


def output_is_finite_with_the_right_shape(backbone: Backbone) -> None:
    """Give `Network` the last stage's width. Each stage must return (N, D) or (N, C, H, W)."""
    model, inputs = build_model(backbone)
    logits, taps = model.outputs(inputs).logits, model.taps(inputs)
    assert_condition(logits.shape == (3, 7) and logits.isfinite().all(), f"the logits are {logits}")
    assert_condition(
        all(tap.ndim == 2 for tap in taps.values()), "a tap is not a vector for each sample"
    )


def prediction_ignores_rest_of_batch(backbone: Backbone) -> None:
    """Batch statistics and dropout must obey `self.training`."""
    model, inputs = build_model(backbone)
    alone, together = (model.outputs(each).features[0] for each in (inputs[:1], inputs))
    assert_condition(
        torch.allclose(alone, together, 1e-3, 1e-4),
        "a sample's features depend on the rest of its batch",
    )


def loads_the_same_every_time(dataset: Dataset) -> None:
    """Sort files, and split with `nlbench.stream(NAME)`: no split may depend on the seed."""
    first, second = (
        compute_digest(create_dataset_record(dataset.read(get_data_directory())).arrays)
        for _ in range(2)
    )
    assert_condition(first == second, "two loads differ")


def scores_are_finite_and_repeatable(evaluation: Evaluation) -> None:
    """Return a finite value under the name in `metric`, and draw from `context.rng` alone."""
    problem = Problem()
    model = problem.train_baseline().last
    splits = {name: model.probabilities(getattr(problem, name).inputs) for name in SPLITS}
    predictions = StoredPredictions(splits, problem.train.labels)
    fitted = Fitted(predictions, predictions, model)
    truth = Truth(problem.test, problem.train.labels != problem.clean.labels)
    first, second = (
        evaluation.clone().score(fitted, truth, create_plugin_context(evaluation)) for _ in range(2)
    )
    assert_condition(
        np.isfinite(first.get(evaluation.get_ranking_metric(), np.nan)), f"the scores are {first}"
    )
    is_same = all(np.array_equal(first[name], second[name]) for name in first)
    assert_condition(is_same, "two runs with one seed differ")


def augment_images(
    augmentation: Augmentation, device: torch.device = CPU
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return random images and their augmented versions."""
    images = torch.tensor(
        stream("images").integers(0, 256, (64, 12, 10, 3), np.uint8), device=device
    )
    return images, augmentation.clone().augment(images, torch.Generator(device).manual_seed(0))


def keeps_shape_and_dtype(augmentation: Augmentation) -> None:
    """Return uint8 images (N, H, W, C) of the shape that you were given."""
    before, after = ((tuple(each.shape), each.dtype) for each in augment_images(augmentation))
    assert_condition(before == after, f"it returned {after} for {before}")


def draws_only_from_its_generator(augmentation: Augmentation) -> None:
    """Pass `generator=generator` to every draw. The global generators belong to the method."""
    first, second = (augment_images(augmentation)[1] for _ in range(2))
    assert_condition(torch.equal(first, second), "two calls with equally seeded generators differ")


def makes_no_tensor_on_a_fixed_device(augmentation: Augmentation) -> None:
    """Create tensors with `device=inputs.device`."""
    with SimulatedDevice():
        augment_images(augmentation, DEVICE)


CHECKS = {
    "augmentation": [
        keeps_shape_and_dtype,
        draws_only_from_its_generator,
        makes_no_tensor_on_a_fixed_device,
    ],
    "backbone": [output_is_finite_with_the_right_shape, prediction_ignores_rest_of_batch],
    "dataset": [loads_the_same_every_time],
    "evaluation": [scores_are_finite_and_repeatable],
}
