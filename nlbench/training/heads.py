"""Finds the modules that a method created in `start`, so that they are trained and stored."""

from torch import Tensor, nn, optim
from torch.utils._pytree import tree_leaves

from nlbench.api import Network, TrainingMethod


def find_attributes[T](method: TrainingMethod, expected_type: type[T]) -> dict[str, T]:
    """The method's attributes of this type, including those inside lists and dictionaries."""
    return {
        f"{name}_{index}": leaf
        for name, value in vars(method).items()
        for index, leaf in enumerate(tree_leaves(value))
        if isinstance(leaf, expected_type)
    }


def find_optimised_parameters(method: TrainingMethod) -> set[Tensor]:
    optimisers = [*method.run.optimisers, *find_attributes(method, optim.Optimizer).values()]
    return {p for each in optimisers for group in each.param_groups for p in group["params"]}


def register_heads(method: TrainingMethod) -> nn.ModuleDict:
    """Give the recipe's optimiser each new parameter that no optimiser has. Return the new modules
    that are outside the networks. A copy of a network is a teacher or a snapshot, not a head."""
    run, networks = method.run, nn.ModuleList(method.run.networks)
    heads = nn.ModuleDict(
        {
            name: module
            for name, module in find_attributes(method, nn.Module).items()
            if set(module.parameters()) - set(networks.parameters())
            and not any(isinstance(layer, Network) for layer in module.modules())
        }
    )
    optimised = find_optimised_parameters(method)
    parameters = nn.ModuleList([networks, heads]).to(run.device).parameters()
    if new_parameters := [each for each in parameters if each not in optimised]:
        run.add_parameter_group(new_parameters)
    return heads
