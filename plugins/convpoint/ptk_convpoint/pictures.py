"""What a layer has learned."""

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn

_PIXELS = 64
_SHOWN, _COLUMNS = 16, 8


@torch.no_grad()
def layer_figure(mlp: list[tuple[Tensor, Tensor]], weight: Tensor, centers: Tensor) -> Figure:
    """Over the unit disc; in 3D, over the level slice through the ball."""
    axis = torch.linspace(-1, 1, _PIXELS)
    offsets = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), dim=-1)
    functions = nn.functional.pad(offsets, (0, len(centers) - 2)).to(weight)
    for layer in mlp:
        functions = nn.functional.linear(functions, *layer).relu()
    outside = (offsets.norm(dim=-1) > 1).numpy()

    figure = Figure(figsize=(11, 6.4), dpi=110, layout="constrained")
    titles = "Weighting functions", "Filters from the first input channel to the first outputs"
    grid = figure.add_gridspec(2, 1)
    halves = map(figure.add_subfigure, (grid[0], grid[1]))
    for half, title, maps, colors in zip(
        halves, titles, (functions, functions @ weight[0]), ("viridis", "RdBu_r"), strict=True
    ):
        half.suptitle(title + (", on the level slice" if len(centers) == 3 else ""), fontweight="bold")
        for place, values in enumerate(maps.permute(2, 0, 1)[:_SHOWN].float().cpu().numpy(), start=1):
            axes, image = half.add_subplot(_SHOWN // _COLUMNS, _COLUMNS, place), np.ma.array(values, mask=outside)
            top = np.abs(image).max() or 1
            axes.imshow(image, cmap=colors, vmin=0 if maps is functions else -top, vmax=top, origin="lower")
            axes.set_axis_off()
    return figure
