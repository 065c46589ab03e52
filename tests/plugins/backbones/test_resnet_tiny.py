import pytest
import torch

from nlbench_plugins.backbones.resnet_tiny import BiasedNorm, Whitening


@pytest.mark.parametrize(("channels", "count"), [(1, 16), (3, 32)])
def test_whitening_filters_are_orthonormal_and_start_with_the_mean(channels, count):
    filters = Whitening(channels).filters.flatten(1)
    torch.testing.assert_close(filters @ filters.T, torch.eye(count))
    torch.testing.assert_close(filters[0], torch.full((16 * channels,), (16 * channels) ** -0.5))


def test_whitening_keeps_both_signs_of_unit_variance_coefficients():
    torch.manual_seed(0)
    positive, negative = Whitening(3)(5 * torch.randn(64, 3, 16, 16)).chunk(2, dim=1)
    assert min(positive.min(), negative.min()) == 0
    assert (positive - negative).var((0, 2, 3)).tolist() == pytest.approx([1] * 32, abs=1e-3)


def test_a_bias_moves_64_times_as_far_as_an_ordinary_one():
    norm, maps = BiasedNorm(1), torch.tensor([-1.0, 1]).view(2, 1, 1, 1)
    norm(maps).mean().backward()
    torch.optim.SGD(norm.parameters(), lr=0.01).step()
    assert norm(maps).flatten().tolist() == pytest.approx([-1.64, 0.36], abs=1e-4)
