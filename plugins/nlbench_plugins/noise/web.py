from dataclasses import replace

import numpy as np
from pydantic import Field

import nlbench
from nlbench import CleanData, Context, Corruption
from nlbench_plugins._resizing import adapt_inputs
from nlbench_plugins.noise.open_set import draw_open_set_inputs, sample_indices
from nlbench_plugins.noise.similarity import Similarity


class Web(nlbench.Noise):
    """A few clean samples plus a noisy pool, as from an image search (Ding et al., 2019)."""

    name, version = "web", 1
    clean: int = Field(50, ge=0, description="clean samples of each class: the trusted subset")
    pool: int = Field(500, ge=1, description="maximum pool samples of each class")
    images: nlbench.DatasetSpec = Field(
        "", description="your own pool, with the dataset's class names; by default simulated"
    )
    outside: float = Field(
        0.2, ge=0, le=1, description="fraction of a simulated pool from no class"
    )
    confused: float = Field(
        0.1, ge=0, le=1, description="fraction of a simulated pool from a similar class"
    )
    source: nlbench.DatasetSpec = Field(
        "", description="the source of inputs from no class, as for open-set"
    )

    def note(self) -> str:
        return "" if self.images else "The web pool is simulated from other training samples."

    def corrupt(self, data: CleanData, context: Context) -> Corruption:
        clean_indices, remainder = sample_per_class(data.train.labels, self.clean, context.rng)
        if self.images:
            pool = self.load_pool(data, context)
        else:
            pool = self.simulate_pool(replace(data, train=data.train.take(remainder)), context)
        assert pool.inputs is not None
        trusted_samples = data.train.take(clean_indices)
        return Corruption(
            labels=np.concatenate([trusted_samples.labels, pool.labels]),
            inputs=np.concatenate([trusted_samples.inputs, pool.inputs]),
            truth=np.concatenate(
                [trusted_samples.labels, pool.labels if pool.truth is None else pool.truth]
            ),
            trusted=np.arange(len(trusted_samples) + len(pool.labels)) < len(trusted_samples),
            verified=not self.images,
        )

    def load_pool(self, data: CleanData, context: Context) -> Corruption:
        inputs, names = [], []
        for dataset in context.datasets(self.images):
            if np.array_equal(dataset.train.inputs, data.train.inputs):
                raise nlbench.UsageError("web: the pool must not be the dataset itself")
            # Use all of a user's dataset, but no published test split, which may be this cell's.
            splits = [dataset.train] if dataset.groups is None else [dataset.train, dataset.test]
            for part in splits:
                inputs.append(adapt_inputs(part.inputs, data.train.inputs.shape[1:]))
                names += [dataset.classes[label] for label in part.labels]
        if unknown_classes := sorted(set(names) - set(data.classes)):
            raise nlbench.UsageError(
                f"{self.images} has a class '{unknown_classes[0]}' that the dataset lacks"
            )
        labels = np.array([data.classes.index(name) for name in names])
        indices, _ = sample_per_class(labels, self.pool, context.rng)
        return Corruption(labels[indices], inputs=np.concatenate(inputs)[indices])

    def simulate_pool(self, remainder: CleanData, context: Context) -> Corruption:
        if self.outside + self.confused > 1:
            raise nlbench.UsageError(
                f"web: outside={self.outside} and confused={self.confused} must sum to at most 1"
            )
        if not len(remainder.train):
            raise nlbench.Unsupported(f"clean={self.clean} leaves no samples for the web pool")
        pool_indices, _ = sample_per_class(remainder.train.labels, self.pool, context.rng)
        pool = remainder.train.take(pool_indices)
        replaced = sample_indices(
            np.arange(len(pool)), round(self.outside * len(pool)), context.rng
        )
        rate = min(1, self.confused / max(1 - self.outside, 1e-9))
        labels = nlbench.draw(Similarity(rate=rate).transition(remainder)[pool.labels], context.rng)
        labels[replaced], pool.labels[replaced] = pool.labels[replaced], -1
        if len(replaced):
            pool.inputs[replaced] = draw_open_set_inputs(
                len(replaced), self.source, remainder, context
            )
        return Corruption(labels, inputs=pool.inputs, truth=pool.labels)


def sample_per_class(
    labels: np.ndarray, max_count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of up to `max_count` random samples of each class, and all the others."""
    members = (np.flatnonzero(labels == label) for label in np.unique(labels))
    per_class = [sample_indices(indices, min(max_count, len(indices)), rng) for indices in members]
    chosen = np.sort(np.concatenate(per_class))
    return chosen, np.setdiff1d(np.arange(len(labels)), chosen)
