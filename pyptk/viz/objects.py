"""A picture of a classifier's results."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyptk.cloud import PointCloud
from pyptk.tasks import Prediction, Scores
from pyptk.viz.camera import projected

_COLUMNS = 4
_RIGHT, _WRONG = "#1b7837", "#c51b2d"
_TILT = math.radians(22)


def draw_objects(
    clouds: Sequence[PointCloud], truths: Sequence[str], predictions: Sequence[Prediction], scores: Scores
) -> Figure:
    """Objects, z up, under their predicted names, and beside them the confusion matrix of `scores`."""
    figure = Figure(figsize=(13, 6.2), dpi=110, layout="constrained")
    halves = figure.add_gridspec(1, 2, width_ratios=(1.25, 1))
    left, right = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    left.suptitle("Objects that the model has not seen", fontweight="bold")
    for place, (cloud, truth, said) in enumerate(zip(clouds, truths, predictions, strict=True), start=1):
        axes = left.add_subplot(math.ceil(len(clouds) / _COLUMNS), _COLUMNS, place)
        _draw_cloud(axes, cloud)
        correct = said.label == truth
        title = f"{said.label}, {said.confidence:.0%}" + ("" if correct else f" (is {truth})")
        axes.set_title(title, color=_RIGHT if correct else _WRONG, fontsize=10, parse_math=False)
    right.suptitle(
        f"{scores.overall_accuracy:.1%} of {scores.count:,} right, with {scores.votes} votes", fontweight="bold"
    )
    _draw_confusion(right.add_subplot(), scores)
    return figure


def _draw_cloud(axes: Axes, cloud: PointCloud) -> None:
    positions = cloud.finite().positions
    across, upward, far_first = projected(positions, _TILT)
    axes.scatter(across[far_first], upward[far_first], c=positions[far_first, 2], s=4, cmap="viridis", linewidths=0)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()


def _draw_confusion(axes: Axes, scores: Scores) -> None:
    counts = np.array(scores.confusion)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        color = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=color, fontsize=9)
    places, names = range(len(counts)), list(scores.per_class)
    axes.set_xticks(places, names, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(places, names, parse_math=False)
    axes.set(xlabel="predicted", ylabel="true")
