"""Sparse grids. A point p is in the cell floor((p - origin) / size); by default, `origin` is the cloud's low corner."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyptk import _core
from pyptk.ops.arrays import Array, on_host, one_cloud, run

Origin = Sequence[float] | NDArray[Any] | None


class Voxels(NamedTuple, Generic[Array]):
    """indices: (..., V), the first point of each occupied voxel, rising. voxels: (..., N), each point's place there.

    In a batch, clouds with fewer voxels than the others repeat their first index.
    """

    indices: Array
    voxels: Array


class Grid(NamedTuple, Generic[Array]):
    """Points by their cell in x and y. Cell i holds the points order[starts[i] : starts[i + 1]], rising.

    cells: (M, 2), the occupied ones, sorted by x and then y. starts: (M + 1,). order: (N,).
    """

    cells: Array
    starts: Array
    order: Array
    size: float
    origin: tuple[float, ...]


def voxel_sample(points: Array, size: float, *, origin: Origin = None) -> Voxels[Array]:
    """One point for each occupied voxel of points (..., N, D), and the voxel of every point."""

    def sample_each(clouds: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        found = [_core.voxel_sample(cloud[None], size, _corner(cloud, origin)) for cloud in clouds]
        if len(found) == 1:
            return found[0][0][None], found[0][1][None]
        most = max((len(indices) for indices, _ in found), default=0)
        padded = [np.pad(indices, (0, most - len(indices))) for indices, _ in found]
        return np.array(padded, np.int64), np.array([voxels for _, voxels in found], np.int64)

    return Voxels(*run(sample_each, [points], []))


def occupancy_grid(points: Array, size: float, *, origin: Origin = None) -> Grid[Array]:
    """Group one cloud's points (N, D) by their cell in x and y."""
    corner: tuple[float, ...] = ()

    def build(cloud: NDArray[Any]) -> tuple[NDArray[np.int64], ...]:
        nonlocal corner
        corner = _corner(cloud[0], origin)
        cells, starts, order = _core.occupancy_grid(cloud, size, corner)
        return cells.reshape(1, -1, 2), starts[None], order[None]

    cells, starts, order = run(build, [one_cloud(points)], [])
    return Grid(cells, starts, order, float(size), corner)


def extract_column(points: Array, grid: Grid[Array], center: Sequence[float] | NDArray[Any], width: float) -> Array:
    """The indices of the points (N, D) in a square of that full width, at any height; its high edges are outside.

    `grid` is the points' own. The time taken follows the column, not the cloud.
    """
    low, high = ([float(center[axis]) + side * width / 2 for axis in (0, 1)] for side in (-1, 1))
    arguments = [grid.size, grid.origin, *map(on_host, grid[:3]), low, high]
    indices: Array = run(lambda *inputs: _core.extract_column(*inputs)[None], [one_cloud(points)], arguments)[0]
    return indices


def _corner(cloud: NDArray[Any], origin: Origin) -> tuple[float, ...]:
    return (*map(float, _core.low_corner(cloud[None]) if origin is None else origin), 0.0)[:3]
