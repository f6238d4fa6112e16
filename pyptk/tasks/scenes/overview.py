"""A scored scene, for the gallery: all of it from afar, and its worst squares."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk import ops
from pyptk.cloud import PointCloud
from pyptk.data.scenes.scene import Scene
from pyptk.data.thinning import Thinner
from pyptk.tasks.gallery import Comparison, Gallery

_MOST_POINTS = 400_000
_POINTS_PER_SQUARE = 10_000


class Overview:
    def __init__(self, scene: Scene, column: float) -> None:
        self._scene, self._column, self._thinner = scene, column, Thinner(_MOST_POINTS)

    def add(self, positions: NDArray[np.float64], truth: NDArray[Any], predicted: NDArray[Any]) -> None:
        self._thinner.add(PointCloud(positions, {"truth": truth.astype("i2"), "predicted": predicted.astype("i2")}))

    def offer_to(self, gallery: Gallery) -> None:
        cloud, name = self._thinner.cloud(), Path(str(self._scene)).name
        truth, predicted = cloud.fields.values()
        if not (truth >= 0).any():
            return
        gallery.asprs |= self._scene.has_asprs_codes
        gallery.offer(partial(Comparison, name, cloud.positions, truth, predicted), 0)
        columns = len(ops.occupancy_grid(cloud.positions, self._column).cells)
        width = self._column * max(round(math.sqrt(_POINTS_PER_SQUARE * columns / len(cloud))), 1)
        grid = ops.occupancy_grid(cloud.positions, width)
        wrong = (truth != predicted) & (truth >= 0)
        for rows in np.split(grid.order, grid.starts[1:-1]):
            points = cloud.positions[rows]
            x, y = self._scene.in_file(points.mean(0))
            square = partial(Comparison, f"{name}, {width:.0f} m around {x:.0f} {y:.0f}", points)
            gallery.offer(partial(square, truth[rows], predicted[rows]), float(wrong[rows].sum()), typical=False)
