"""On small integers bfloat16 is exact and ties are frequent, so results must equal PyTorch's."""

import pytest
import torch
from torch import nn

from nlbench_plugins.backbones._pooled_convolution import PooledConvolution


def draw_integers(*shape):
    return torch.randint(-1, 2, shape).float()


def build_layers(channels, padding):
    torch.manual_seed(0)
    pooled, weights = (
        PooledConvolution(channels, 3, 5, padding=padding),
        draw_integers(3, channels, 5, 5),
    )
    reference = nn.Conv2d(channels, 3, 5, padding=padding)
    for layer in (pooled, reference):
        layer.load_state_dict({"weight": weights, "bias": torch.tensor([-1.0, 0, 2])})
    return pooled, nn.Sequential(reference, nn.MaxPool2d(2), nn.ReLU())


def forward_in_bfloat16(layer, images):
    with torch.autocast("cpu", torch.bfloat16):
        return layer(images).float()


@pytest.mark.parametrize("forward", [forward_in_bfloat16, nn.Module.__call__])
@pytest.mark.parametrize(
    ("shape", "padding"),
    [((7, 3, 17, 20), 0), ((1, 1, 8, 8), 2), ((4, 20, 12, 12), 0), ((3, 2, 4, 5), 2)],
)
def test_outputs_and_gradients(forward, shape, padding):
    pooled, reference = build_layers(shape[1], padding)
    images = draw_integers(*shape).requires_grad_()
    actual, expected = forward(pooled, images), reference(images)
    assert torch.equal(actual, expected)
    gradient = draw_integers(*expected.shape)
    torch.testing.assert_close(
        torch.autograd.grad(actual, [images, *pooled.parameters()], gradient),
        torch.autograd.grad(expected, [images, *reference.parameters()], gradient),
        rtol=0,
        atol=0,
    )


def test_a_gradient_can_be_differentiated_as_meta_learning_needs():
    def compute_second_derivative(layer):
        [gradient] = torch.autograd.grad(
            forward_in_bfloat16(layer, images).sum(), images, create_graph=True
        )
        return torch.autograd.grad((gradient * direction).sum(), next(layer.parameters()))[0]

    pooled, reference = build_layers(2, 0)
    images, direction = draw_integers(2, 2, 8, 8).requires_grad_(), draw_integers(2, 2, 8, 8)
    assert compute_second_derivative(reference).any()
    assert torch.equal(compute_second_derivative(pooled), compute_second_derivative(reference))


def test_gradients_of_each_sample_by_torch_func():
    def compute_per_sample_gradients(layer):
        return torch.vmap(
            torch.func.grad(lambda image: forward_in_bfloat16(layer, image[None]).sum())
        )(images)

    pooled, reference = build_layers(2, 0)
    images = draw_integers(3, 2, 8, 8)
    assert torch.equal(
        compute_per_sample_gradients(pooled), compute_per_sample_gradients(reference)
    )
