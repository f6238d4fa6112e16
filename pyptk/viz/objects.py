"""Pictures of a classifier's results."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from PIL import ImageOps

from pyptk.tasks import Scores
from pyptk.tasks.gallery import Example
from pyptk.viz.pictures import object_picture

_RIGHT, _WRONG = "#1b7837", "#c51b2d"
_SIDE = 220
_MOST_WITH_COUNTS = 60
_LARGEST_SHOWN_COUNT = 9999


def draw_objects(examples: Sequence[Example], scores: Scores) -> Figure:
    """Objects under their predicted names, and beside them the confusion matrix of `scores`."""
    figure = Figure(figsize=(13, 6.2), dpi=110, layout="constrained")
    halves = figure.add_gridspec(1, 2, width_ratios=(1.25, 1))
    left, right = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    left.suptitle("Objects that the model has not seen", fontweight="bold")
    draw_clouds(left, examples, columns=4)
    right.suptitle(
        f"{scores.overall_accuracy:.1%} of {scores.count:,} right, with {scores.votes} votes", fontweight="bold"
    )
    draw_confusion(right.add_subplot(), scores)
    return figure


def draw_clouds(figure: Figure | SubFigure, examples: Sequence[Example], *, columns: int) -> None:
    for place, one in enumerate(examples, start=1):
        axes = figure.add_subplot(math.ceil(len(examples) / columns), columns, place)
        picture = object_picture(one.points, one.shades, _SIDE)
        axes.imshow(ImageOps.pad(picture, (_SIDE, _SIDE), color="white"))
        axes.set_axis_off()
        correct = one.label == one.truth
        title = f"{one.label}, {one.confidence:.0%}" + ("" if correct else f" (is {one.truth})")
        title += f"\n{one.name[-30:]}" if one.name else ""
        axes.set_title(title, color=_RIGHT if correct else _WRONG, fontsize=9, parse_math=False)


def draw_confusion(axes: Axes, scores: Scores) -> None:
    """Shaded by the share of each true class. Cells give counts, or if those are long, that share in percent."""
    counts = np.array(scores.confusion)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    percent = counts.max() > _LARGEST_SHOWN_COUNT
    numbers = np.round(100 * shares).astype(int) if percent else counts
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(numbers).tolist() if len(counts) <= _MOST_WITH_COUNTS else ():
        color = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(numbers[row, column]), ha="center", va="center", color=color, fontsize=8)
    places, names = range(len(counts)), list(scores.per_class)
    axes.set_xticks(places, names, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(places, names, parse_math=False)
    axes.set(xlabel="predicted" + (", in % of each true class" if percent else ""), ylabel="true")
