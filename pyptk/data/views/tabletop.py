"""Finding the objects on a table, in one depth camera's frame. No length here is absolute."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk import ops
from pyptk.data import transforms
from pyptk.data.views import pieces
from pyptk.errors import DataError

log = logging.getLogger(__name__)

_SAMPLE = 8192
_TOLERANCE = 0.01
"""Of the typical distance from the camera. Where the search for a plane starts."""
_LEAST_PLANE, _MOST_PLANES = 0.04, 4
_LEVEL = 0.2
"""The normal of a level plane has a smaller y, for a camera that is held the usual way up."""
_RIVAL_SHARE = 1 / 3
_PARALLEL = 0.9
_STALE_NOISE = 1.7
_CUT_DEVIATIONS = 3.5
_GAP_STEPS = 4
"""Points of one piece are within this many spacings, or deviations of the table."""
_SMALLEST, _LARGEST = 0.3, 2.5
"""Times the trained objects' spreads."""


@dataclass(frozen=True)
class Table:
    """plane: as in `ops.PlaneFit`. objects: each one's rows of the frame, rising; the largest object comes first.

    unfit: the spreads of what stands on it and was left out for being far from the size of any trained object.
    """

    plane: tuple[float, float, float, float]
    objects: list[NDArray[np.int64]]
    unfit: list[float]


def find_objects(
    points: NDArray[Any],
    *,
    plane: Sequence[float] | None = None,
    reach: float | None = None,
    spreads: tuple[float, float] | None = None,
) -> Table:
    """points: (N, 3), with the camera at the origin. Rows that are not finite, or all 0, are no points.

    plane: the table's, if it is known. reach: what is farther from the camera is ignored.
    spreads: the least and greatest RMS radius that objects are expected to have.
    """
    squared = np.einsum("nd,nd->n", points, points)
    rows = np.flatnonzero((squared > 0) & (squared < (reach or np.inf) ** 2))
    if points.shape[1] != 3 or len(rows) < 3:
        raise DataError(f"It has no 3D points{' within --range' if reach else ''}.")
    seen = points.take(rows, axis=0).astype(np.float32)
    sample = seen[np.random.default_rng(0).choice(len(seen), min(len(seen), _SAMPLE), replace=False)]
    tolerance = _TOLERANCE * float(np.median(np.linalg.norm(sample, axis=1)))

    fits = [_measured(plane, sample, tolerance)] if plane else list(_large_planes(sample, tolerance))
    if not fits:
        raise DataError("No table was found in it. --range leaves out what is far away.")
    surfaces = [_Surface(fit, sample, tolerance) for fit in fits]
    if surfaces[0].fit.plane[3] < 2 * tolerance:
        raise DataError("Its origin lies on the table. Give the points in the camera's frame, as it recorded them.")

    # A wall or the floor may be the larger plane, but the table is the nearest that carries something, or could.
    rivals = [one for one in surfaces if all(one.rivals(other) for other in surfaces)]
    tables = {}
    for surface in sorted(rivals, key=lambda surface: surface.distance):
        objects, unfit = surface.objects(seen, spreads)
        tables[surface] = Table(surface.fit.plane, [rows[found] for found in objects], unfit)
        if any(surface.carries(seen[found]) for found in objects) or surface.is_furniture(surfaces, spreads):
            return tables[surface]
    return tables[max(rivals, key=lambda surface: (surface.is_level, surface.fit.inliers))]


def _measured(plane: Sequence[float], sample: NDArray[Any], tolerance: float) -> ops.PlaneFit:
    """If the table has shifted against a known plane, that would pass for noise, and low objects would be lost."""
    fit = ops.fit_plane(sample, tolerance, known=plane)
    near = sample[np.abs(pieces.placed(sample, fit.plane)[:, 2]) < 3 * tolerance]
    if fit.inliers < max(_LEAST_PLANE * len(sample), 3) or len(near) < 3:
        raise DataError("Few of its points are on --plane. Has the camera moved?")
    if fit.noise > _STALE_NOISE * ops.fit_plane(near, tolerance).noise + tolerance / 50:
        raise DataError("The table is a little off --plane. Has the camera moved? Fit the plane again.")
    return fit


def _large_planes(sample: NDArray[Any], tolerance: float) -> Iterator[ops.PlaneFit]:
    fewest = max(_LEAST_PLANE * len(sample), 3)
    for _ in range(_MOST_PLANES):
        if len(sample) < fewest or (fit := ops.fit_plane(sample, tolerance)).inliers < fewest:
            return
        yield fit
        sample = sample[np.abs(pieces.placed(sample, fit.plane)[:, 2]) > max(tolerance, 3 * fit.noise)]


class _Surface:
    """A plane that may be the table. In its own frame, z is the height over it and the camera is above the origin."""

    def __init__(self, fit: ops.PlaneFit, sample: NDArray[Any], tolerance: float) -> None:
        self.fit, self.normal = fit, np.array(fit.plane[:3])
        self._cut = max(_CUT_DEVIATIONS * fit.noise, tolerance / 20)
        self._sample = pieces.placed(sample, fit.plane)
        on = np.abs(self._sample[:, 2]) <= self._cut
        self._top = self._sample[on]
        self._center, self._spread = sample[on].mean(0), transforms.spread(self._top)
        self.distance = float(np.median(np.linalg.norm(sample[on], axis=1)))

    @property
    def is_level(self) -> bool:
        return bool(self.normal[1] < _LEVEL)

    def rivals(self, other: "_Surface") -> bool:
        """Beside a far larger plane it is an object's face, unless that is a wall, or a floor it stands free of."""
        is_wall = self.normal @ other.normal < _PARALLEL and other.normal[1] - self.normal[1] > 0.5
        return self._is_near_as_large(other) or bool(is_wall) or self._stands_free_of(other)

    def is_furniture(self, others: Sequence["_Surface"], spreads: tuple[float, float] | None) -> bool:
        """Whether it is a table even when empty, and not the top of an object."""
        too_large = spreads is not None and self._spread > _LARGEST * spreads[1]
        raised = any(self._is_near_as_large(other) and self._stands_free_of(other) for other in others)
        return self.is_level and (too_large or raised)

    def _is_near_as_large(self, other: "_Surface") -> bool:
        return self.fit.inliers >= _RIVAL_SHARE * other.fit.inliers

    def _stands_free_of(self, floor: "_Surface") -> bool:
        """Far above it, with little to be seen in between."""
        height = self._center @ floor.normal + floor.fit.plane[3]
        if self.normal @ floor.normal < _PARALLEL or height < _RIVAL_SHARE * self.fit.plane[3]:
            return False
        below = self._sample[np.abs(self._sample[:, 2] + height / 2) < 0.3 * height]
        return bool((self._outside(below) < 0.1 * self._spread).sum() < _RIVAL_SHARE * len(self._top))

    def carries(self, points: NDArray[Any]) -> bool:
        """Seen from straight above, an object has only a top. On an upright plane, it must be seen to touch."""
        placed = pieces.placed(points, self.fit.plane)
        stands = self.is_level or placed[:, 2].min() < 3 * self._cut
        return bool(stands and self._outside(placed.mean(0, keepdims=True))[0] < 0)

    def _outside(self, placed: NDArray[Any]) -> NDArray[Any]:
        """How far each point is from being over it; negative if it is."""
        distances: NDArray[Any] = ops.hull_distance(self._top[:, :2], placed[:, :2])
        return distances

    def objects(
        self, seen: NDArray[Any], spreads: tuple[float, float] | None
    ) -> tuple[list[NDArray[np.int64]], list[float]]:
        above = self._sample[self._sample[:, 2] > 2 * self._cut]
        above = above[self._outside(above) < 0]
        if not len(above):
            return [], []
        placed = pieces.placed(seen, self.fit.plane)
        raised = np.flatnonzero(placed[:, 2] > self._cut)
        points = np.ascontiguousarray(placed[raised])
        spacing = float(np.median(ops.knn(points, above[:64], 5).distances[:, -1]))
        smallest, largest = (_SMALLEST * spreads[0], _LARGEST * spreads[1]) if spreads else (0, np.inf)
        gap = _GAP_STEPS * max(spacing, self.fit.noise, self._cut / 8)

        whole, crumbs, unfit = list[pieces.Rows](), list[pieces.Rows](), []
        candidates = [rows for rows in pieces.by_label(ops.cluster(points, gap)) if len(rows) >= pieces.FEWEST_POINTS]
        centres = np.array([points[rows].mean(0) for rows in candidates], np.float32).reshape(-1, 3)
        for rows, outside in zip(candidates, self._outside(centres), strict=True):
            spread = transforms.spread(points[rows])
            if outside > spread or points[rows, 2].max() < 2 * self._cut or spread > self._spread:
                continue
            if spread > largest or gap < spread <= smallest:
                unfit.append(spread)
            if spread <= largest:
                (whole if spread > max(smallest, gap / 2) else crumbs).append(rows)
        joined = pieces.with_crumbs(points, pieces.merged(points, whole, gap), crumbs, 2 * gap)
        floors = pieces.Floors(placed, self._top, self.fit, self._cut, gap)
        objects = [np.sort(np.append(raised[rows], floors.inside(points[rows]))) for rows in joined]
        return sorted(objects, key=len, reverse=True), unfit
