from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

import nlbench
from nlbench import Batch
from nlbench_plugins.methods._cifar_recipe import build_cifar_recipe
from nlbench_plugins.methods._mixing import mix_samples


class Mixup(nlbench.TrainingMethod):
    """Trains on convex combinations of two inputs and of their labels (Zhang et al., 2018)."""

    name, version = "mixup", 1
    tunable = {"alpha": nlbench.Range(0.2, 32, log=True)}
    # The defaults of the authors' training script, which is for clean labels.
    presets = {
        "cifar10": {"alpha": 1}
        | build_cifar_recipe("step", 200, milestones="100/150", lr=0.1, weight_decay=1e-4)
    }
    alpha: float = Field(1, gt=0, description="the mixing coefficient is drawn from Beta(α, α)")

    def step(self, batch: Batch) -> Tensor:
        data = self.run.data
        targets = one_hot(batch.labels, data.classes).float()
        inputs, targets = mix_samples(batch.inputs, targets, data.rng.beta(self.alpha, self.alpha))
        return cross_entropy(self.run.network(inputs).logits, targets)
