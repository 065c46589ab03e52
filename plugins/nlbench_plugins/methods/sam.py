import torch
from pydantic import Field
from torch import Tensor
from torch.func import functional_call
from torch.nn.utils import get_total_norm

import nlbench
from nlbench import Batch
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe


class SharpnessAwareMinimisation(nlbench.TrainingMethod):
    """Updates the weights θ with the gradient at θ + ρg/‖g‖, where the loss is highest to first
    order (Foret et al., 2021)."""

    name, version = "sam", 1
    tunable = {"rho": nlbench.Range(0.01, 0.2, log=True)}
    # The defaults of the authors' training script, with the ρ of their CIFAR-10 example.
    presets = {
        "cifar10": {
            "rho": 0.05,
            **build_cifar_recipe("cosine", 200, lr=0.1, nesterov=True, weight_decay=1e-3),
        }
    }
    rho: float = Field(0.05, ge=0, description="ρ, the Euclidean norm of the perturbation")

    def train_on_batch(self, batch: Batch) -> Tensor:
        network, device = self.run.network, self.run.device
        weights = {name: w for name, w in network.named_parameters() if w.requires_grad}
        # The generator is restored afterwards, so that both passes draw the same dropout masks.
        with torch.random.fork_rng([] if device.type == "cpu" else [device]):
            loss = self.step(batch)
        gradients = torch.autograd.grad(loss, list(weights.values()), materialize_grads=True)
        scale = self.rho / get_total_norm(gradients).clamp_min(1e-12)
        perturbed = {
            name: w + scale * g for (name, w), g in zip(weights.items(), gradients, strict=True)
        }
        # The second pass updates copies of the buffers, so batch-norm statistics are the first's.
        buffers = {name: buffer.clone() for name, buffer in network.named_buffers()}
        self.loss(functional_call(network, perturbed | buffers, batch.inputs), batch).backward()
        self.after_backward()
        self.run.step_optimisers()
        return loss
