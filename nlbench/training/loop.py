"""The training loop. Methods change it through their hooks; none has a copy."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from nlbench.api import Model, Network, Run, Trained, TrainingMethod, seed_globals
from nlbench.api.run import FIRST_VIEW
from nlbench.training.checkpoints import Checkpoint
from nlbench.training.heads import register_heads
from nlbench.training.monitor import Monitor


@dataclass
class History:
    """The learning curve, and the weights as they were at its best point."""

    best_networks: list[Network]
    best_head_weights: dict[str, Tensor] = field(default_factory=dict)
    best_epoch: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)
    trace: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)

    def add_epoch(
        self, point: dict[str, float], networks: Sequence[Network], heads: nn.Module
    ) -> None:
        self.curve.append(point)
        # Without a validation split, every epoch counts as better than the one before.
        scores = [each.get("validation_accuracy", each["epoch"]) for each in self.curve]
        if scores[-1] > max(scores[:-1], default=-1):
            self.best_epoch = len(self.curve)
            self.best_head_weights = copy.deepcopy(dict(heads.state_dict()))
            for best_network, network in zip(self.best_networks, networks, strict=True):
                best_network.load_state_dict(network.state_dict())


def train_networks(
    method: TrainingMethod,
    run: Run,
    checkpoint: Checkpoint,
    monitor: Monitor | None,
    on_progress: Callable[[float], None],
) -> Trained:
    seed_globals(run.seed, "start")
    method.run = run
    method.start()
    heads, networks = register_heads(method), method.get_scored_networks()
    if not (isinstance(networks, Sequence) and all(isinstance(n, Network) for n in networks)):
        raise TypeError(
            "get_scored_networks() must return a list of networks, such as [ema.network]"
        )
    create_momentum_buffers(run.optimisers[0])
    model, history = Model(networks, method.combine), History(copy.deepcopy(list(networks)))
    checkpoint.restore(method, history)
    validation = run.data.validation
    validation_inputs = torch.tensor(validation.inputs, device=run.device)
    for epoch in range(len(history.curve), run.epochs):
        train_epoch(method, epoch, on_progress)
        point = {"epoch": epoch + 1, **pop_logged_means(run)}
        if not math.isfinite(point.get("loss", 0)):
            raise FloatingPointError(f"the loss became {point['loss']} in epoch {epoch + 1}")
        if len(validation):
            predicted = model.probabilities(validation_inputs).argmax(1)
            point["validation_accuracy"] = float((predicted == validation.labels).mean())
        if monitor:
            history.trace.append(monitor.observe_epoch(model, run))
        history.add_epoch(point, networks, heads)
        checkpoint.save(method, history)
    if not run.step:
        raise ValueError("get_epoch_batches() returned no batch in any epoch")
    for network in (*run.networks, *networks, *history.best_networks):
        network.mixed_precision = False  # So that stored weights predict the same anywhere.
    seed_globals(run.seed, "end")  # The same whether or not the last epochs were restored.
    last = Model(networks, method.combine, heads.state_dict())
    early_stopped = Model(history.best_networks, method.combine, history.best_head_weights)
    return Trained(
        last, early_stopped, history.best_epoch, history.curve, run.recipe, history.trace
    )


def create_momentum_buffers(optimiser: torch.optim.Optimizer) -> None:
    """Fused SGD fails if only some parameters have a buffer, as when a head starts to learn late.
    A buffer of zeros gives the same first step as none."""
    for group in (group for group in optimiser.param_groups if group.get("momentum")):
        for parameter in group["params"]:
            optimiser.state[parameter].setdefault("momentum_buffer", torch.zeros_like(parameter))


def train_epoch(method: TrainingMethod, epoch: int, on_progress: Callable[[float], None]) -> None:
    run = method.run
    run.epoch, run.progress = epoch, epoch / run.epochs
    seed_globals(run.seed, "epoch", epoch)
    method.before_epoch()
    batches = [torch.as_tensor(each, device=run.device) for each in method.get_epoch_batches()]
    if any(indices.ndim != 1 for indices in batches):
        raise ValueError("get_epoch_batches() must return a tensor of indices for each batch")
    run.sample_weights.zero_()
    if batches:
        run.sample_weights[torch.cat(batches)] = 1
    for step_count, indices in enumerate(batches, start=epoch * len(batches) + 1):
        train_step(method, indices)
        run.progress = step_count / (run.epochs * len(batches))
        on_progress(run.progress)
    method.after_epoch()


def train_step(method: TrainingMethod, indices: Tensor) -> None:
    run = method.run
    for group in run.optimisers[0].param_groups:
        # A group that a method added with its own learning rate keeps its ratio to the recipe's.
        scale = group.setdefault("lr_scale", group["lr"] / run.recipe.lr)
        group["lr"] = scale * run.recipe.compute_learning_rate(run.progress)
    if (loss := method.train_on_batch(run.batch(indices, FIRST_VIEW))) is None:
        raise TypeError("train_on_batch() must return the loss")
    method.after_step()
    run.logged["loss"].append(loss.detach().squeeze())
    run.step += 1


def pop_logged_means(run: Run) -> dict[str, float]:
    means = {
        name: torch.stack([torch.as_tensor(value) for value in values]).float().mean().item()
        for name, values in run.logged.items()
    }
    run.logged.clear()
    return means
