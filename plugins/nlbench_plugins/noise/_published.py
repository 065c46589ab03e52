"""Matches the noisy labels that a text dataset's publisher gives to the dataset's samples."""

import numpy as np

import nlbench


def select_published_labels(
    data: nlbench.CleanData,
    clean: list[tuple[str, str]],
    noisy: list[tuple[str, str]],
    dataset_name: str,
) -> nlbench.Corruption:
    """`clean` and `noisy` are the (text, class) pairs of the whole published training set."""
    if [text for text, _ in clean] != [text for text, _ in noisy]:
        raise nlbench.UsageError(
            f"{dataset_name}: the files of true and of noisy labels have different texts"
        )
    assert data.indices is not None
    clean_names, noisy_names = (np.array([name for _, name in each]) for each in (clean, noisy))
    true_names = np.array(data.classes)[data.train.labels]
    if data.indices.max() >= len(clean) or (clean_names[data.indices] != true_names).any():
        raise nlbench.Unsupported(f"these noisy labels are for {dataset_name} alone")
    selected_names = noisy_names[data.indices].tolist()
    if unknown_names := set(selected_names) - set(data.classes):
        raise nlbench.Unsupported(
            f"the noisy labels of {dataset_name} use the class '{min(unknown_names)}', which this "
            "dataset lacks; with holdout, choose a synthetic noise"
        )
    return nlbench.Corruption(np.array(list(map(data.classes.index, selected_names))))
