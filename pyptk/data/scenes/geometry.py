"""Features that positions alone give: local shape, and heights above what may be ground. Sizes are in voxels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk import ops

_SHAPE_LEVELS = {1: 10, 3: 15, 9: 36}
"""The size that points are thinned to, and the radius of their neighbourhoods."""
_NEIGHBORS = 16
_FEWEST_NEAR = 4
"""A point with fewer around it is a stray, and no other point's minimum or maximum."""
_CELLS = (2, 4, 8, 16, 32)
"""Each is twice the one before."""
_MAXIMA_CELLS = (2, 8)
_GROUND_CELLS = (4, 8, 16)
_GROUND_NEIGHBORS, _GROUND_RADIUS = 9, 2.5  # cells
_SMOOTHED_NEIGHBORS, _SMOOTHED_RADIUS = 11, 10
_FAR = 1e6  # metres
_ORIGIN = (0, 0, 0)

REACH = (2 + _GROUND_RADIUS) * max(_GROUND_CELLS) + _SHAPE_LEVELS[1] + _SMOOTHED_RADIUS + 2 * _CELLS[0]
"""No point farther away in x or y changes a point's features."""

_HEIGHTS = {"above": _CELLS, "below": _MAXIMA_CELLS, "over": _GROUND_CELLS, "level": _GROUND_CELLS}
NAMES = (
    *(f"{kind}@{size}" for size in _SHAPE_LEVELS for kind in ("flatness", "breadth", "thickness", "reach")),
    *(f"{kind}@{size}" for size in _CELLS for kind, sizes in _HEIGHTS.items() if size in sizes),
    "smoothed@2",
)


def write_features(points: NDArray[np.float64], voxel: float, table: NDArray[np.float32]) -> None:
    """Fill table (N, len(NAMES)) for points (N, 3), which are one per voxel, in a frame anchored to their scene."""
    first = 0
    for size, radius in _SHAPE_LEVELS.items():
        kept, places = ops.voxel_sample(points, size * voxel, origin=_ORIGIN) if size > 1 else (slice(None), None)
        normals, spreads, counts = ops.local_shape(points[kept], _NEIGHBORS, radius * voxel)
        if size == 1:
            trusted = counts >= _FEWEST_NEAR
        longest, middle, least = (spreads / (size * voxel)).T.astype(np.float32, order="C") + np.float32(0.01)
        parts = normals[:, 2].astype(np.float32), middle / longest, np.log(least), np.log(longest)
        shape = np.column_stack(parts)
        table[:, first : first + 4] = shape if places is None else shape.take(places, axis=0)
        first += 4
    for column, values in enumerate(_heights(points, trusted, voxel), first):
        table[:, column] = values


def _heights(points: NDArray[np.float64], trusted: NDArray[np.bool_], voxel: float) -> Iterator[NDArray[Any]]:
    """Each level's cells are made of the last one's, the first being the points themselves."""
    x, y, z = points.T.copy()
    cells, places = np.floor(points[:, :2] / voxel), np.arange(len(points))
    # A stray is its cell's lowest or highest point only if the cell has no other.
    lows, highs, seeds = np.where(trusted, z, z + _FAR), np.where(trusted, -z, _FAR - z), points
    for size in _CELLS:
        firsts, parents = ops.voxel_sample(cells, 2, origin=_ORIGIN)
        cells, places = np.floor(cells.take(firsts, axis=0) / 2), parents.take(places)
        inner, lows, highs = lows, _least(lows, parents, len(cells)), _least(highs, parents, len(cells))
        winners = np.flatnonzero(inner == lows.take(parents))
        inner_seeds, seeds = seeds.take(winners, axis=0), np.empty((len(cells), 3))
        seeds[parents.take(winners)] = inner_seeds

        if size == _CELLS[0]:
            bottoms, bottom_places = np.empty(len(cells), np.int64), places
            bottoms[parents.take(winners)] = winners

        pairs = _adjacent(cells)
        for sign, least in ((1, lows), (-1, highs))[: 1 + (size in _MAXIMA_CELLS)]:
            above = sign * z - _least_around(least, pairs).take(places)
            known = np.where(above > -_FAR / 2, above, 0)
            yield _compressed(known, voxel)
        if size in _GROUND_CELLS:
            # Minima alone would take a slope for height. A plane through the cells' lowest points follows it.
            normals = ops.local_shape(seeds, _GROUND_NEIGHBORS, _GROUND_RADIUS * size * voxel).normals
            rises = normals[:, 2:]
            divisors = np.maximum(rises, 0.5)
            upward = normals / divisors
            over = -np.einsum("nd,nd->n", seeds, upward).take(places)
            for axis, factors in zip((x, y, z), upward.T.copy(), strict=True):
                over += axis * factors.take(places)
            yield _compressed(over, voxel)
            yield normals[:, 2].astype(np.float32).take(places)
    ground = _smoothed_ground(points.take(bottoms, axis=0), over.take(bottoms), voxel)
    yield _compressed(z - ground.take(bottom_places), voxel)


def _smoothed_ground(bottoms: NDArray[np.float64], over: NDArray[np.float64], voxel: float) -> NDArray[np.float64]:
    """Under each small cell's lowest point, the median height of those around it that are near their ground plane.

    The plane lies on the lowest noise, which is too rough to tell grass from ground.
    """
    near = bottoms[over < 2 * voxel]
    indices, counts = ops.ball_query(near[:, :2], bottoms[:, :2], _SMOOTHED_RADIUS * voxel, _SMOOTHED_NEIGHBORS)
    heights = np.sort(near[:, 2].take(indices), axis=1)[:, _SMOOTHED_NEIGHBORS // 2]
    return np.where(counts > 0, heights, bottoms[:, 2] - over)


def _compressed(heights: NDArray[np.float64], voxel: float) -> NDArray[np.float32]:
    """Linear within a quarter of a voxel, and logarithmic beyond."""
    scaled = heights.astype(np.float32) * np.float32(4 / voxel)
    sizes = np.log(1 + np.abs(scaled))
    signed = np.copysign(sizes, scaled)
    return np.asarray(signed, np.float32)


def _least(values: NDArray[np.float64], groups: NDArray[np.int64], count: int) -> NDArray[np.float64]:
    least = np.full(count, np.inf)
    np.minimum.at(least, groups, values)
    return least


def _adjacent(cells: NDArray[np.float64]) -> list[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """For each of four directions, the pairs of cells (M, 2) that are neighbours in it."""
    keys = (cells[:, 0].astype(np.int64) << 32) + cells[:, 1].astype(np.int64)
    order = np.argsort(keys)
    keys, pairs = keys.take(order), []
    for step in (1, (1 << 32) - 1, 1 << 32, (1 << 32) + 1):
        places = np.searchsorted(keys, keys + step)
        other = np.minimum(places, len(keys) - 1)
        found = keys.take(other) == keys + step
        pairs.append((order[found], order.take(other[found])))
    return pairs


def _least_around(
    values: NDArray[np.float64], pairs: list[tuple[NDArray[np.int64], NDArray[np.int64]]]
) -> NDArray[np.float64]:
    """For each cell, the least value in it and the eight around it."""
    least = values.copy()
    for pair in pairs:
        for here, there in (pair, pair[::-1]):
            least[here] = np.minimum(least.take(here), values.take(there))
    return least
