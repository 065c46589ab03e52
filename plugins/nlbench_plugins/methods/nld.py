from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor

import nlbench
from nlbench import Batch, Output
from nlbench_plugins.methods._correction import compute_forward_loss


class NoiseLayer(nlbench.TrainingMethod):
    """Learns the noise as a layer Q on top of the softmax (Sukhbaatar et al., 2015)."""

    name, version = "nld", 1
    aliases = ("noise-layer",)
    tunable = {"warmup": nlbench.Range(0.05, 0.4, log=True), "lr": nlbench.Range(1e-4, 0.03, True)}
    warmup: float = Field(0.1, ge=0, le=1, description="fraction of the epochs with Q = I")
    initial: Literal["confusion", "identity"] = Field(
        "confusion",
        description="Q after the warm-up: the network's confusion with the labels, or I",
    )
    lr: float = Field(0.0003, ge=0, description="Q's learning rate")
    decay: float = Field(0.1, ge=0, description="the penalty (decay/2)·‖Q‖² that diffuses Q")

    q: Tensor

    def start(self) -> None:
        self.q = torch.eye(self.run.data.classes, device=self.run.device)
        self.run.optimisers.append(torch.optim.SGD([self.q], self.lr, weight_decay=self.decay))

    def before_epoch(self) -> None:
        run = self.run
        if run.epoch == max(1, round(self.warmup * run.epochs)):
            if self.initial == "confusion":
                predicted = run.outputs().logits.argmax(1).cpu().numpy()
                confusion = nlbench.compute_confusion_matrix(
                    predicted, run.data.train.labels, run.data.classes
                )
                self.q.copy_(torch.from_numpy(confusion))
            self.q.requires_grad_()

    def loss(self, output: Output, batch: Batch) -> Tensor:
        if not self.q.requires_grad:
            return super().loss(output, batch)
        return compute_forward_loss(output.logits, batch.labels, self.q)

    @torch.no_grad()
    def after_step(self) -> None:
        if self.q.requires_grad:
            self.q.copy_(project_onto_simplex(self.q))

    def notes(self) -> dict[str, Any]:
        return {"transition": self.q.detach().cpu().double().round(decimals=4).tolist()}


def project_onto_simplex(rows: Tensor) -> Tensor:
    """Subtract from each row the threshold that makes its positive parts sum to 1."""
    sizes = torch.arange(1, rows.shape[1] + 1, device=rows.device)
    thresholds = (rows.sort(1, descending=True).values.cumsum(1) - 1) / sizes
    return (rows - thresholds.amax(1, keepdim=True)).clamp_min(0)
