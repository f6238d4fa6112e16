"""A picture of a scene's labels."""

import math

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from pyptk.tasks import Scores
from pyptk.viz.camera import projected

_COLORS = ("#c51b8a", "#c9b38c", "#9ccb3b", "#1b7837", "#d6402b", "#2166ac", "#f1a340", "#542788", "#35b5b0", "#777777")
_TILT = math.radians(38)


def draw_scene(
    positions: NDArray[np.float64], truth: NDArray[np.int64], predicted: NDArray[np.int64], scores: Scores
) -> Figure:
    """Points (N, 3) by their true and their predicted class indices, and each class's IoU in `scores`."""
    figure = Figure(figsize=(13, 5.1), dpi=110, layout="compressed")
    palette = np.resize([to_rgb(color) for color in _COLORS], (len(scores.per_class), 3))
    across, upward, far_first = projected(positions, _TILT)
    heights = positions[:, 2] - positions[:, 2].min()
    shade = (0.75 + 0.25 * heights / (heights.max() or 1))[:, None]
    titles = ("The truth, in a tile that the model has not seen", f"Predicted: mean IoU {scores.mean_iou:.1%}")
    for axes, indices, title in zip(figure.subplots(1, 2), (truth, predicted), titles, strict=True):
        axes.scatter(across[far_first], upward[far_first], c=(palette[indices] * shade)[far_first], s=2.5, linewidths=0)
        axes.set_title(title, fontweight="bold")
        axes.set_aspect("equal")
        axes.margins(0.01)
        axes.set_axis_off()
    keys = [
        Patch(color=tuple(color), label=f"{name} {found.iou or 0:.0%}".replace("$", r"\$"))
        for color, (name, found) in zip(palette, scores.per_class.items(), strict=True)
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure
