"""Putting together the pieces that a camera sees of each object.

Points are in the table's frame: z is the height over it, and the camera is above the origin.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyptk import ops
from pyptk.data import transforms

Rows = NDArray[np.int64]

FEWEST_POINTS = 8
_LEAST_HOLLOW, _WIDEST_OPENING = 0.08, 0.7
"""Of a piece's width."""
_RIM_FROM = 0.7
"""Of its height."""
_OUTLINE_POINTS = 1000


def placed(points: NDArray[Any], plane: Sequence[float]) -> NDArray[np.float32]:
    """From the camera's frame to the table's."""
    # Not a matrix product: that would leave NumPy's threads spinning on the cores that the model needs next.
    axes = np.einsum("de,dn->en", transforms.facing(np.array(plane[:3])), np.ascontiguousarray(points.T))
    axes[2] += plane[3]
    return np.asarray(axes.T, np.float32)


def by_label(labels: NDArray[np.int64]) -> list[Rows]:
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def merged(points: NDArray[Any], pieces: list[Rows], gap: float) -> list[Rows]:
    """Pieces are one object if their footprints nearly meet, or if they are a vessel's near and far wall."""
    if len(pieces) < 2:
        return pieces
    shapes = [_thinned(points[rows]) for rows in pieces]
    labels = np.arange(len(pieces))
    tops = np.array([shape[:, 2].max() for shape in shapes])
    rims = [_Arc.of(shape[shape[:, 2] >= _RIM_FROM * top, :2]) for shape, top in zip(shapes, tops, strict=True)]
    for (far, behind), (near, before) in itertools.permutations(enumerate(rims), 2):
        if behind and before and abs(tops[far] - tops[near]) <= 1.5 * gap and behind.closes_with(before, gap):
            labels[labels == labels[far]] = labels[near]
    sizes = [len(shape) for shape in shapes]
    joined = ops.merge_clusters(np.concatenate(shapes)[:, :2], np.repeat(labels, sizes), gap)
    return [np.concatenate([pieces[one] for one in group]) for group in by_label(joined[np.cumsum(sizes) - 1])]


class _Arc(NamedTuple):
    """The side of a piece's rim that faces the camera. middle: of its chord. sag: how far it bows away from there."""

    middle: NDArray[Any]
    width: float
    sag: float

    @classmethod
    def of(cls, rim: NDArray[Any]) -> "_Arc | None":
        away = rim.mean(0) / (np.linalg.norm(rim.mean(0)) or 1)
        across, depth = rim @ (away[::-1] * [1, -1]), rim @ away
        width = float(np.ptp(across))
        fifths = ((across - across.min()) / (width or 1) * 4.999).astype(int)
        if not np.isin([0, 2, 4], fifths).all():
            return None
        left, middle, right = (np.flatnonzero(fifths == fifth)[depth[fifths == fifth].argmin()] for fifth in (0, 2, 4))
        return cls((rim[left] + rim[right]) / 2, width, depth[middle] - (depth[left] + depth[right]) / 2)

    def closes_with(self, before: "_Arc", gap: float) -> bool:
        """Whether it curves around a hollow, as no solid does, and the other is the rest of that ring."""
        return bool(
            self.sag > _LEAST_HOLLOW * self.width
            and before.sag < 0
            and 0.5 < before.width / self.width < 2
            and np.linalg.norm(before.middle) < np.linalg.norm(self.middle) + gap
            and np.linalg.norm(before.middle - self.middle) < _WIDEST_OPENING * max(self.width, before.width) + gap
        )


def with_crumbs(points: NDArray[Any], objects: list[Rows], crumbs: list[Rows], reach: float) -> list[Rows]:
    """A piece too small to be an object joins the nearest one within reach. It never joins two together."""
    if not (objects and crumbs):
        return objects
    owners = np.repeat(np.arange(len(objects)), [len(rows) for rows in objects])
    centres = np.array([points[rows].mean(0) for rows in crumbs])
    nearest, distances = ops.knn(points[np.concatenate(objects)], centres, 1)
    chosen = np.where(distances <= reach, owners[nearest], -1)[:, 0]
    return [
        np.concatenate([rows, *(crumbs[one] for one in np.flatnonzero(chosen == number))])
        for number, rows in enumerate(objects)
    ]


class Floors:
    """A vessel's floor is too low to stand out point by point, but on the whole it is higher than the table around.

    placed: all of the frame. top: a sample of those within `cut` of the plane.
    """

    def __init__(self, placed: NDArray[Any], top: NDArray[Any], fit: ops.PlaneFit, cut: float, gap: float) -> None:
        self._placed, self._top, self._noise, self._cut, self._gap = placed, top, fit.noise, cut, gap
        self._camera = np.array([0, 0, fit.plane[3]], np.float32)

    def inside(self, shape: NDArray[Any]) -> Rows:
        """The rows of `placed` that are the floor of the object with these points, if it has one."""
        shape = _thinned(shape)
        near = self._top[self._near(self._top, shape)]
        enclosed = self._enclosed(near, shape)
        around = near[ops.hull_distance(shape[:, :2], near[:, :2]) > 0]
        if min(int(enclosed.sum()), len(around)) < FEWEST_POINTS:
            return np.empty(0, np.int64)
        if np.median(near[enclosed, 2]) - np.median(around[:, 2]) <= max(self._noise, self._cut / 8):
            return np.empty(0, np.int64)
        rows = self._near(self._placed, shape)
        return rows[self._enclosed(self._placed[rows], shape)]

    def _near(self, points: NDArray[Any], shape: NDArray[Any]) -> Rows:
        (x, y, z), low, high = points.T, shape.min(0) - 3 * self._gap, shape.max(0) + 3 * self._gap
        return np.flatnonzero((np.abs(z) <= self._cut) & (x > low[0]) & (x < high[0]) & (y > low[1]) & (y < high[1]))

    def _enclosed(self, points: NDArray[Any], shape: NDArray[Any]) -> NDArray[np.bool_]:
        """Within its footprint, and in the image within its outline: the table under an overhang is not."""
        turn = transforms.facing(shape.mean(0) - self._camera)
        outline, pixels = (
            rays[:, :2] / rays[:, 2:] for rays in ((part - self._camera) @ turn for part in (shape, points))
        )
        outside = np.maximum(ops.hull_distance(shape[:, :2], points[:, :2]), ops.hull_distance(outline, pixels))
        return np.asarray(outside < 0)


def _thinned(points: NDArray[Any]) -> NDArray[Any]:
    return points[:: len(points) // _OUTLINE_POINTS + 1]
