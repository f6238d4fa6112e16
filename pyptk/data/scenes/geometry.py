"""Features that positions alone give: heights above local minima, and local shape. Sizes are counted in voxels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk import ops

_MINIMA_CELLS = (1, 2, 4, 8, 16, 32)
_MAXIMA_CELLS = (2, 8)
_SHAPE_LEVELS = {1: 10, 3: 15, 9: 36}
"""The size that points are thinned to, and the radius of their neighbourhoods."""
_GROUND_CELLS = (3, 6, 16)
_GROUND_NEIGHBORS, _GROUND_RADIUS = 9, 2.5  # cells
_NEIGHBORS = 16
_FEWEST_NEAR = 4
"""A point with fewer around it is a stray, and no other point's minimum or maximum."""
_ORIGIN = (0, 0, 0)

REACH = max(2 * max(_MINIMA_CELLS), (2 + _GROUND_RADIUS) * max(_GROUND_CELLS)) + _SHAPE_LEVELS[1]
"""No point farther away in x or y changes a point's features."""

NAMES = (
    *(f"{kind}@{size}" for size in _SHAPE_LEVELS for kind in ("flatness", "breadth", "thickness", "reach")),
    *(f"above@{size}" for size in _MINIMA_CELLS),
    *(f"below@{size}" for size in _MAXIMA_CELLS),
    *(f"{kind}@{size}" for size in _GROUND_CELLS for kind in ("over", "level")),
)


def write_features(points: NDArray[np.float64], voxel: float, table: NDArray[np.float32]) -> None:
    """Fill table (N, len(NAMES)) for points (N, 3), which are one per voxel, in a frame anchored to their scene."""
    columns = iter(table.T)
    for size, radius in _SHAPE_LEVELS.items():
        kept, places = ops.voxel_sample(points, size * voxel, origin=_ORIGIN) if size > 1 else (slice(None),) * 2
        normals, spreads, counts = ops.local_shape(points[kept], _NEIGHBORS, radius * voxel)
        if size == 1:
            trusted = counts >= _FEWEST_NEAR
        spreads = (spreads / (size * voxel)).astype(np.float32) + np.float32(0.01)
        longest = spreads[:, 0]
        for values in (normals[:, 2], spreads[:, 1] / longest, np.log(spreads[:, 2]), np.log(longest)):
            next(columns)[:] = values[places]

    cells = ops.voxel_sample(points[:, :2], voxel, origin=_ORIGIN)
    numbers = np.floor(points[cells.indices, :2] / voxel).astype(np.int64)
    for sign, sizes in ((1, _MINIMA_CELLS), (-1, _MAXIMA_CELLS)):
        heights = sign * points[:, 2]
        lowest = np.full(len(numbers), np.inf)
        np.minimum.at(lowest, cells.voxels[trusted], heights[trusted])
        for size in sizes:
            above = heights - _lowest_around(numbers // size, lowest)[cells.voxels]
            next(columns)[:] = np.arcsinh(np.nan_to_num((4 * above / voxel).astype(np.float32), neginf=0))

    # Minima alone would take a slope for height. A plane through the cells' lowest points follows it.
    heights = np.where(trusted, points[:, 2], points[:, 2] + 1e6)
    for size in _GROUND_CELLS:
        firsts, places = ops.voxel_sample(points[:, :2], size * voxel, origin=_ORIGIN)
        lowest = np.full(len(firsts), np.inf)
        np.minimum.at(lowest, places, heights)
        winners = np.flatnonzero(heights == lowest[places])
        seeds = np.empty((len(firsts), 3))
        seeds[places[winners]] = points[winners]
        normals = ops.local_shape(seeds, _GROUND_NEIGHBORS, _GROUND_RADIUS * size * voxel).normals
        upward = normals / np.maximum(normals[:, 2:], 0.5)
        over = np.einsum("nd,nd->n", points - seeds.take(places, axis=0), upward.take(places, axis=0))
        next(columns)[:] = np.arcsinh((4 * over / voxel).astype(np.float32))
        next(columns)[:] = normals[places, 2]


def _lowest_around(cells: NDArray[np.int64], values: NDArray[Any]) -> NDArray[Any]:
    """For each row of cells (M, 2), the least value in that cell and the eight around it."""
    keys, places = np.unique((cells[:, 0] << 32) + cells[:, 1], return_inverse=True)
    own = np.full(len(keys), np.inf)
    np.minimum.at(own, places, values)
    lowest = own.copy()
    for step in (1, (1 << 32) - 1, 1 << 32, (1 << 32) + 1):
        other = np.minimum(np.searchsorted(keys, keys + step), len(keys) - 1)
        here = np.flatnonzero(keys[other] == keys + step)
        lowest[here] = np.minimum(lowest[here], own[other[here]])
        lowest[other[here]] = np.minimum(lowest[other[here]], own[here])
    return lowest[places]
