import numpy as np
from pydantic import Field
lazy from sklearn.datasets import load_sample_images

import nlbench
from nlbench_plugins._resizing import adapt_inputs

PATCH_SIDE = 64


class OpenSet(nlbench.Noise):
    """Replaces inputs with out-of-distribution ones, keeping the labels (Lee et al., 2019)."""

    name, version = "open-set", 1
    aliases = ("openset",)
    rate: float = Field(ge=0, le=1, description="fraction of each class replaced, from 0 to 1")
    source: nlbench.DatasetSpec = Field(
        "",
        description="datasets joined by +; by default the held-out classes, or else photo patches",
    )

    def corrupt(self, data: nlbench.CleanData, context: nlbench.Context) -> nlbench.Corruption:
        labels, rng = data.train.labels, context.rng
        members = (np.flatnonzero(labels == label) for label in np.unique(labels))
        chosen = [
            sample_indices(indices, round(self.rate * len(indices)), rng) for indices in members
        ]
        replaced = sample_indices(all_chosen := np.concatenate(chosen), len(all_chosen), rng)
        inputs, truth = data.train.inputs.copy(), labels.copy()
        inputs[replaced] = draw_open_set_inputs(len(replaced), self.source, data, context)
        truth[replaced] = -1
        return nlbench.Corruption(labels, inputs=inputs, truth=truth)


def sample_indices(indices: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `count` of `indices` in random order, repeating only after all have been drawn."""
    return np.resize(indices[np.argsort(rng.random(len(indices)), kind="stable")], count)


def draw_open_set_inputs(
    count: int, source: str, data: nlbench.CleanData, context: nlbench.Context
) -> np.ndarray:
    """Draw `count` inputs that belong to no class of `data`, equally from each source."""
    pools = [select_unknown_classes(each, data.classes) for each in context.datasets(source)]
    if not pools:
        outside = extract_photo_patches(data) if data.outside is None else data.outside
        pools = [(outside, np.arange(len(outside)))]
    parts = np.array_split(np.arange(count), len(pools))
    drawn = (
        inputs[sample_indices(indices, len(part), context.rng)]
        for (inputs, indices), part in zip(pools, parts, strict=True)
    )
    return np.concatenate([adapt_inputs(inputs, data.train.inputs.shape[1:]) for inputs in drawn])


def select_unknown_classes(
    source: nlbench.Data, classes: tuple[str, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the inputs of `source`, and the indices of those whose class is not in `classes`."""
    indices = np.flatnonzero(~np.isin(source.classes, classes)[source.train.labels])
    if not len(indices):
        raise nlbench.Unsupported("the open-set source has no class that this dataset lacks")
    return source.train.inputs, indices


def extract_photo_patches(data: nlbench.CleanData) -> np.ndarray:
    """Return overlapping patches of scikit-learn's two sample photos, which need no download."""
    if data.train.inputs.ndim != 4:
        raise nlbench.Unsupported(
            "open-set noise on vectors needs classes to draw from: add :holdout=N to the dataset"
        )
    photos = np.stack(load_sample_images().images)
    patches = np.lib.stride_tricks.sliding_window_view(
        photos, (PATCH_SIDE, PATCH_SIDE, 3), axis=(1, 2, 3)
    )
    return patches[:, ::8, ::8].reshape(-1, PATCH_SIDE, PATCH_SIDE, 3)
