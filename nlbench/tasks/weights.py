"""A model's weights as named arrays, for the store and for exported models."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import torch

from nlbench.api import Backbone, Model, TrainingMethod, seed_globals
from nlbench.store import Record
from nlbench.training.trainer import get_input_shape, move_to_device

PROBE_SAMPLE_COUNT = 4


def extract_weights(model: Model) -> dict[str, np.ndarray]:
    states = {index: network.state_dict() for index, network in enumerate(model.networks)}
    return {
        # NumPy has no bfloat16.
        f"{owner}/{name}": (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).cpu().numpy()
        for owner, state in (*states.items(), ("heads", model.head_weights))
        for name, tensor in state.items()
    }


def restore_model(
    weights: Mapping[str, np.ndarray],
    backbone: Backbone,
    method: TrainingMethod,
    shape: tuple[int, ...],
    classes: int,
    device: torch.device,
) -> Model:
    """Rebuild the networks that predict. Heads that `start` created are not among them."""
    networks: list = []
    while arrays := Record(weights).select_arrays_by_prefix(str(len(networks))):
        network = backbone.build(shape, classes)
        method.extend_network(network)
        state = {name: torch.tensor(arrays[name]) for name in network.state_dict()}
        network.scale, network.shift = state["scale"], state["shift"]
        network.load_state_dict(state)
        networks.append(move_to_device(network, device).eval())
    return Model(networks, method.combine)


def is_restorable(
    model: Model, backbone: Backbone, method: TrainingMethod, inputs: np.ndarray
) -> bool:
    """Whether the weights alone give back the model, which `start` may have modified."""

    def predict(each: Model) -> np.ndarray:
        seed_globals("probe")  # A network may be stochastic in evaluation mode too.
        return each.probabilities(inputs[:PROBE_SAMPLE_COUNT])

    weights = extract_weights(model)
    expected, shape, device = predict(model), get_input_shape(inputs), model.network.scale.device
    with suppress(KeyError, RuntimeError, AttributeError):
        restored = restore_model(
            weights, backbone, method.clone(), shape, expected.shape[1], device
        )
        return np.allclose(predict(restored), expected, rtol=0, atol=1e-4)
    return False
