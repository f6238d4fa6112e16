"""Few enough of a cloud's points to look at."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk import ops
from pyptk.cloud import PointCloud

_SAMPLED = 20_000
_OUTER_SHARE = 0.02


class Thinner:
    """Keeps one point for each voxel of the chunks that it is given, and grows the voxels to keep at most `most`."""

    def __init__(self, most: int) -> None:
        self._most, self._size = most, 0.0
        self._origin: NDArray[Any] | None = None
        self._kept: list[PointCloud] = []

    def add(self, chunk: PointCloud) -> None:
        self._kept.append(chunk.select(self._firsts(chunk.positions)) if self._size and len(chunk) else chunk)
        if sum(map(len, self._kept)) > 2 * self._most:
            self._kept = [self._thinned(self._most // 2)]  # With room for what is still to come.

    def cloud(self) -> PointCloud:
        return self._thinned(self._most)

    def _thinned(self, most: int) -> PointCloud:
        cloud = PointCloud.joined(self._kept)
        if len(cloud) <= most:
            return cloud
        if not self._size:
            low, high = bulk(cloud.positions[:: len(cloud) // _SAMPLED + 1])
            *_, width, length = np.sort(high - low)
            self._size, self._origin = max(math.sqrt(width * length / most) * 0.8, length / most) or 1, low
        else:
            self._size *= math.sqrt(len(cloud) / most)
        rows = self._firsts(cloud.positions)
        while len(rows) > most:
            # On a surface, the voxels fall with the square of their size.
            self._size *= 1.1 * math.sqrt(len(rows) / most)
            rows = rows[self._firsts(cloud.positions.take(rows, axis=0))]
        return cloud.select(rows)

    def _firsts(self, positions: NDArray[np.float64]) -> NDArray[np.int64]:
        return ops.voxel_sample(positions, self._size, origin=self._origin).indices


def bulk(points: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The low and the high corner of points (N, D), without strays: those farther from the rest than it is wide."""
    some = points[:: len(points) // _SAMPLED + 1]
    low, high = np.quantile(some, (_OUTER_SHARE, 1 - _OUTER_SHARE), axis=0, method="nearest")
    reach = (high - low).max() or np.inf
    near = [axis[np.abs(axis - middle) <= 1.5 * reach] for axis, middle in zip(points.T, (low + high) / 2, strict=True)]
    return np.array([axis.min() for axis in near]), np.array([axis.max() for axis in near])


def spacing(points: NDArray[Any]) -> float:
    """The usual distance from one of points (N, D) to its fourth neighbour, or 0 if all coincide."""
    distances = ops.knn(points, points[:: len(points) // 500 + 1], 5).distances.max(1)
    return float(np.median(distances[distances > 0])) if distances.any() else 0.0
