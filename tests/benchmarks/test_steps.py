"""One training step of 128 images on one core."""

from functools import partial

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_limits
from torch.utils.flop_counter import FlopCounterMode

import nlbench
from nlbench.api import Trusted
from nlbench.training import loop
from nlbench.training.devices import is_bfloat16_enabled
from nlbench.training.trainer import CellTrainer
from tests.benchmarks.third_party import BODIES
from tests.benchmarks.third_party_plugin import ThirdParty
from tests.helpers import REGISTRY, method

BATCH_SIZE, CLASSES, GREY, COLOUR = 128, 10, (28, 28, 1), (32, 32, 3)
IS_BFLOAT16 = is_bfloat16_enabled("cpu", "auto")
TRAINING_METHODS = [
    entry.plugin.name
    for entry in REGISTRY.list_entries("method")
    if issubclass(entry.plugin, nlbench.TrainingMethod)
    and "annotations" not in entry.plugin.privileges  # These labels have no votes.
    # These train plain cross-entropy on other samples, and have no step of their own.
    and entry.plugin.name not in ("ce", "trusted-only", "confident-learning", "aum")
]


@pytest.fixture(autouse=True)
def use_one_core():
    with threadpool_limits(1):
        yield


def build_backbone(name):
    return ThirdParty(body=name) if name in BODIES else REGISTRY.build_plugin("backbone", name)


def create_trainer(backbone, shape, sample_count, epochs, bfloat16=IS_BFLOAT16):
    rng = np.random.default_rng(0)
    images = rng.integers(0, 256, (sample_count, *shape), np.uint8)
    samples = nlbench.Samples(images, np.arange(sample_count) % CLASSES)
    data = nlbench.NoisyData(samples, samples.take(np.arange(0)), CLASSES, rng)
    trusted = np.arange(BATCH_SIZE)
    data.granted.update(
        {
            "transition-matrix": 0.6 * np.eye(CLASSES) + 0.4 / CLASSES,
            "noise-rate": 0.36,
            "trusted-subset": Trusted(trusted, samples.labels[trusted]),
        }
    )
    recipe = nlbench.Recipe(epochs=epochs, lr=1e-3, augment="crop-flip")
    build_augmentations = partial(REGISTRY.build_plugins, "augmentation")
    return CellTrainer(
        data, backbone, recipe, build_augmentations, 0, torch.device("cpu"), bfloat16
    )


def create_step(backbone, shape, **options):
    """A step of `ce`, and its run."""
    trainer, plugin = create_trainer(backbone, shape, BATCH_SIZE, 1, **options), method("ce")
    plugin.run = trainer.create_run(plugin, trainer.data, trainer.recipe)
    plugin.start()
    (step := partial(loop.train_step, plugin, torch.arange(BATCH_SIZE)))()
    return step, plugin.run


@pytest.mark.parametrize("name", TRAINING_METHODS)
def test_a_training_beside_cross_entropy(watch, name):
    """The ratio of the times, beside the ratio of the arithmetic that the networks were given."""

    def train(spec):
        method(spec).fit(create_trainer(build_backbone("lenet"), GREY, 3 * BATCH_SIZE, 5))

    def count_operations(spec):
        with FlopCounterMode(display=False) as counter:
            train(spec)
        return counter.get_total_flops()

    operations = count_operations(name) / count_operations("ce")
    ratio = watch.ours(partial(train, name), 2) / watch.other(partial(train, "ce"), 2)
    watch.record(ratio=ratio, operations=operations)


@pytest.mark.parametrize("name", ["mlp", "lenet", "resnet-tiny", "resnet18", *BODIES])
def test_fraction_of_the_arithmetic_limit(watch, name):
    """A step counts as three products for each one of a direct forward pass, so an algorithm that
    saves products can exceed 1. The limit is a large matrix product's."""
    shape, backbone = GREY if name in ("mlp", "lenet") else COLOUR, build_backbone(name)
    network = backbone.build(network_shape := (shape[2], *shape[:2]), CLASSES)
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(2, *network_shape))
    operations = 3 * counter.get_total_flops() / 2 * BATCH_SIZE
    square = torch.rand(2048, 2048).to(torch.bfloat16 if IS_BFLOAT16 else torch.float32)
    limit = 2 * 2048**3 / watch.other(lambda: square @ square, rounds=5)
    seconds = watch.ours(create_step(backbone, shape)[0], rounds=3 if shape == COLOUR else 50)
    watch.record(
        images_a_second=BATCH_SIZE / seconds,
        limit_gflops=limit / 1e9,
        fraction=operations / seconds / limit,
    )


@pytest.mark.skipif(not IS_BFLOAT16, reason="the CPU has no bfloat16 instructions")
@pytest.mark.parametrize("name", BODIES)
def test_bfloat16_beside_float32(watch, name):
    """`auto` takes float32 for mobilenet and regnet, so only the others' ratios must exceed 1."""
    steps = [create_step(build_backbone(name), COLOUR, bfloat16=each)[0] for each in (False, True)]
    watch.record(ratio=watch.other(steps[0], rounds=3) / watch.ours(steps[1], rounds=3))


@pytest.mark.parametrize("view", ["weak", "strong"])
def test_augmentation_beside_a_step(watch, view):
    step, run = create_step(build_backbone("resnet-tiny"), COLOUR)
    seconds = watch.ours(partial(run.batch, torch.arange(BATCH_SIZE), view), rounds=20)
    watch.record(fraction=seconds / watch.other(step, rounds=5))
