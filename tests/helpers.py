import json
import textwrap
from compression import zstd
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image

import nlbench
from nlbench.registry.discovery import load_registry
from nlbench.results.columns import conform_columns
from nlbench.testing.problems import Problem, create_plugin_context, generate_samples

ROOT = Path(__file__).parents[1]
QUICK = {"backbone": "mlp:width=16", "noise": "uniform:0.4", "seeds": 1, "epochs": 2}
QUICK_FLAGS = [part for key, value in QUICK.items() for part in (f"--{key}", str(value))]
REGISTRY = load_registry()


def quick(**settings):
    """A short run on digits, in this process."""
    return nlbench.run(**QUICK | {"debug": True} | settings)


def numbers(results):
    """All of each row that must repeat exactly."""
    table = results.table.drop(columns=["seconds", "recorded"])
    return table.sort_values(["noise", "method", "seed", "evaluation"]).reset_index(drop=True)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(textwrap.dedent(text), encoding="utf-8")
    return Path(path)


def read_curves(directory):
    with zstd.open(Path(directory, "curves.csv.zst")) as file:
        return pd.read_csv(file)


def read_compressed_log(directory, name):
    with zstd.open(Path(directory, f"{name}.jsonl.zst")) as file:
        return [json.loads(line) for line in file]


def method(spec):
    return REGISTRY.build_plugin("method", spec)


def started(spec, problem=None, **granted):
    """A training method at the start of a run on a small problem of three classes."""
    plugin, problem = method(spec), problem or Problem()
    data = problem.create_noisy_data(plugin)
    data.granted.update({name.replace("_", "-"): value for name, value in granted.items()})
    trainer = problem.create_trainer(data)
    plugin.run = trainer.create_run(plugin, data, trainer.recipe)
    if "transition-matrix" in data.granted:
        plugin.transition = data.transition
    plugin.start()
    return plugin


def loss_of(plugin, probabilities, labels, features=None):
    """The plugin's loss, and the logits, where the softmax gives these probabilities."""
    logits = torch.tensor(probabilities).log().requires_grad_()
    labels = torch.tensor(labels)
    batch = nlbench.Batch(torch.empty(0), labels, torch.arange(len(labels)))
    return plugin.loss(nlbench.Output(logits, features), batch), logits


class Fixed(torch.nn.Module):
    """A network whose softmax is given."""

    def __init__(self, probabilities):
        super().__init__()
        self.logits = torch.nn.Parameter(torch.tensor(probabilities).log())

    def forward(self, inputs):
        return nlbench.Output(self.logits, self.logits)


def twin_step(plugin, first, second, labels):
    """The loss of one step of two fixed networks, and which rows of each get a gradient."""
    plugin.run.networks = networks = [Fixed(first), Fixed(second)]
    loss = plugin.step(
        nlbench.Batch(torch.empty(0), torch.tensor(labels), torch.arange(len(labels)))
    )
    loss.backward()
    return loss.item(), *(network.logits.grad.any(1).tolist() for network in networks)


def corrupt(spec, data):
    noise = REGISTRY.build_plugin("noise", spec)
    return noise.corrupt(data, create_plugin_context(noise))


def rows(accuracies, **columns):
    """Result rows, from each method's accuracy on seeds 0, 1, ...; NaN is a failed run."""
    table = pd.DataFrame(
        {"method": name, "seed": seed, "accuracy": value}
        for name, values in accuracies.items()
        for seed, value in enumerate(values)
    )
    table["status"] = np.where(table.accuracy.isna(), "failed", "ok")
    return conform_columns(table.assign(**{"dataset": "d", "noise": "n"} | columns))


def image_folder(root, split="train"):
    """Three classes of twenty small grey images, a folder to each."""
    samples, files = generate_samples([20] * 3, split), []
    for number, (pixels, label) in enumerate(zip(samples.inputs, samples.labels, strict=True)):
        files.append(Path(root, str(label), f"{number}.png"))
        files[-1].parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels[..., 0]).save(files[-1])
    return files
