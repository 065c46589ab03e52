"""Figures of individual training samples: their embedding, and the least and most suspect."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from nlbench.publishing.figures.canvas import (
    BLUE,
    MAX_NAMED_CLASSES,
    ORANGE,
    CaptionedFigure,
    add_legend,
    wrap_label,
)

ROW_COUNT, COLUMN_COUNT = 3, 10


def plot_embedding(
    points: np.ndarray, labels: np.ndarray, is_wrong: np.ndarray, classes: Sequence[str]
) -> CaptionedFigure:
    palette = colormaps["tab10" if len(classes) <= 10 else "tab20"]
    colours = palette(np.arange(len(classes)) % palette.N)
    figure = Figure(figsize=(6.5, 5))
    axis = figure.subplots()
    x, y = points.T
    axis.scatter(
        x[~is_wrong], y[~is_wrong], s=9, c=colours[labels[~is_wrong]], alpha=0.6, linewidths=0
    )
    axis.scatter(
        x[is_wrong], y[is_wrong], s=14, c=colours[labels[is_wrong]], marker="x", linewidths=0.9
    )
    axis.set_axis_off()
    dot_style = {"linestyle": "", "marker": "o"}
    entries = [(name, dot_style | {"color": c}) for name, c in zip(classes, colours, strict=True)]
    cross_entries = [("wrong label", {"linestyle": "", "marker": "x", "color": "black"})]
    add_legend(
        figure, entries * (len(classes) <= MAX_NAMED_CLASSES) + cross_entries * bool(is_wrong.any())
    )
    caption = (
        "Training samples, coloured by their given label. Crosses are labels known to be wrong."
    )
    return CaptionedFigure("tsne", "t-SNE of features", caption, figure)


def plot_extremes(
    images: np.ndarray,
    suspicion: np.ndarray,
    labels: np.ndarray,
    truth: np.ndarray,
    classes: Sequence[str],
) -> CaptionedFigure:
    order, count = (
        np.argsort(suspicion, kind="stable"),
        min(ROW_COUNT * COLUMN_COUNT, len(labels) // 2),
    )
    orderings = {"Highest weight: least suspect": order, "Lowest weight: most suspect": order[::-1]}
    figure = Figure(figsize=(0.8 * COLUMN_COUNT, 2 * (ROW_COUNT + 0.3)))
    for subfigure, (heading, indices) in zip(
        figure.subfigures(2, squeeze=False).flat, orderings.items(), strict=True
    ):
        subfigure.suptitle(heading)
        axes = subfigure.subplots(ROW_COUNT, COLUMN_COUNT).ravel()
        for axis in axes:
            axis.set_axis_off()
        for axis, index in zip(axes, indices[:count], strict=False):
            pixels, is_wrong = images[index], truth[index] != labels[index]
            axis.imshow(pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., 0], cmap="gray")
            true_class = classes[truth[index]] if truth[index] >= 0 else "no class"
            lines = [classes[labels[index]][:12], *[f"(is {true_class[:9]})"] * bool(is_wrong)]
            axis.set_title(
                "\n".join(map(wrap_label, lines)),
                size="x-small",
                color=ORANGE if is_wrong else BLUE,
            )
    caption = "Each image has its given label; one known to be wrong has its true class too."
    return CaptionedFigure("weights", "The highest- and lowest-weighted images", caption, figure)
