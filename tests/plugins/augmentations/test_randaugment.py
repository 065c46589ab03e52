from unittest import mock

import numpy as np
import pytest
import torch
from scipy.stats import chisquare
from torchvision.transforms import v2

import nlbench
from nlbench.testing.simulated_device import DEVICE, SimulatedDevice
from nlbench_plugins.augmentations import randaugment
from nlbench_plugins.augmentations.randaugment import MAX_MAGNITUDE, OPERATIONS, RandAugment

TORCHVISION_NAMES = {
    name.lower().replace("color", "colour"): name for name in v2.RandAugment._AUGMENTATION_SPACE
}


def create_images(count, channels=3, height=12, width=20):
    """Random images (N, H, W, C). Each has its own range, so that batch statistics would show."""
    rng = np.random.default_rng(0)
    low, high = rng.integers(0, 60, count), rng.integers(120, 257, count)
    pixels = rng.integers(low, high, (height, width, channels, count))
    return torch.tensor(np.moveaxis(pixels, -1, 0).astype(np.uint8, order="C"))


def augment(images, seed=0, **parameters):
    return RandAugment(**parameters).augment(images, torch.Generator().manual_seed(seed))


def apply_torchvision(image, name, magnitude, sign):
    """Apply torchvision's RandAugment to one image (H, W, C), with a fixed operation and sign."""
    transform = v2.RandAugment(num_ops=1, magnitude=magnitude)
    key = TORCHVISION_NAMES[name.replace("-", "")]
    transform._AUGMENTATION_SPACE = {key: transform._AUGMENTATION_SPACE[key]}
    with mock.patch("torch.rand", return_value=float(sign > 0)):
        return transform(image.permute(2, 0, 1).contiguous()).permute(1, 2, 0)


def test_operations_are_those_of_torchvision():
    assert {name.replace("-", "") for name in OPERATIONS} == TORCHVISION_NAMES.keys()


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", OPERATIONS)
def test_operation_on_a_batch_matches_torchvision_on_each_image(name, channels):
    images = create_images(3, channels)
    images[0, :, :, 0] = torch.arange(8, 248).view(12, 20)  # Covers the thresholds of solarize.
    # torchvision rounds magnitudes to float32. That moves a blend by one grey level, and decides
    # the ties that some even magnitudes give in shear and solarize.
    tolerance = int(name in ("brightness", "colour", "contrast", "sharpness"))
    for magnitude in (0, 5, 9, 15, 23, 30):
        for sign in (1, -1):
            actual = OPERATIONS[name](images.permute(0, 3, 1, 2), sign * magnitude / MAX_MAGNITUDE)
            expected = [apply_torchvision(image, name, magnitude, sign) for image in images]
            torch.testing.assert_close(
                actual.permute(0, 2, 3, 1), torch.stack(expected), atol=tolerance, rtol=0
            )


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("count", [1, 2, 33])
def test_each_output_is_one_operation_on_the_input_at_its_index(count, channels):
    images = create_images(count, channels)
    original, actual = images.clone(), augment(images, count=1)
    assert torch.equal(images, original)
    assert (actual.shape, actual.dtype, actual.is_contiguous()) == (images.shape, torch.uint8, True)
    candidates = torch.stack(
        [op(images.permute(0, 3, 1, 2), s) for op in OPERATIONS.values() for s in (0.3, -0.3)]
    )
    assert (candidates == actual.permute(0, 3, 1, 2)).flatten(2).all(2).any(0).all()


def draw_choices(monkeypatch, batch_size, draw_count, count=1):
    """Return the choices (draws, batch, count), each as 2·operation + (strength < 0)."""

    def create_recorder(index):
        def record_choice(images, strength):
            shifted = images.roll(-1, 3)
            shifted[..., -1] = 2 * index + (strength < 0)
            return shifted

        return record_choice

    recorders = {name: create_recorder(index) for index, name in enumerate(OPERATIONS)}
    monkeypatch.setattr(randaugment, "OPERATIONS", recorders)
    images = torch.zeros(batch_size, 1, count, 1, dtype=torch.uint8)
    plugin, generator = RandAugment(count=count), torch.Generator().manual_seed(0)
    draws = [plugin.augment(images, generator)[:, 0, :, 0] for _ in range(draw_count)]
    return torch.stack(draws).numpy()


@pytest.mark.parametrize("batch_size", [2, 33, 128])
def test_choice_is_uniform_for_each_image_and_differs_within_a_batch(batch_size, monkeypatch):
    choices = draw_choices(monkeypatch, batch_size, 280)[..., 0]
    for each_image in choices.T:
        assert chisquare(np.bincount(each_image, minlength=28)).pvalue > 1e-3 / batch_size
    assert chisquare(np.bincount(choices.ravel(), minlength=28)).pvalue > 1e-3
    assert (np.ptp(choices, axis=1) > 0).all()


def test_successive_operations_are_independent(monkeypatch):
    first, second = draw_choices(monkeypatch, 128, 20, count=2).reshape(-1, 2).T // 2
    assert chisquare(np.bincount(14 * first + second, minlength=196)).pvalue > 1e-3


def test_draws_come_only_from_the_generator():
    images, state = create_images(8), torch.get_rng_state()
    assert torch.equal(augment(images), augment(images))
    assert not torch.equal(augment(images), augment(images, seed=1))
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(("height", "width"), [(1, 1), (2, 5), (3, 3)])
@pytest.mark.parametrize("channels", [1, 3])
def test_tiny_images_keep_their_shape(channels, height, width):
    images = create_images(28, channels, height, width)
    assert augment(images, magnitude=30).shape == images.shape


def test_vectors_are_unchanged_and_two_channels_are_unsupported():
    vectors = torch.rand(4, 5)
    assert torch.equal(augment(vectors), vectors)
    with pytest.raises(nlbench.Unsupported, match="1 or 3 channels"):
        augment(create_images(4, channels=2))


@pytest.mark.parametrize("channels", [1, 3])
def test_augmentation_reads_nothing_from_the_device(channels):
    images = create_images(33, channels)
    with SimulatedDevice() as device:
        assert augment(images.to(DEVICE)).device == DEVICE
    assert device.host_read_count == 0
