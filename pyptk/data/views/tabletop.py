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
_LEAST_PLANE = 0.05
_RIVAL_SHARE = 1 / 3
_CUT_DEVIATIONS = 3.5
_GAP_STEPS = 4
"""Points of one piece are within this many spacings, or deviations of the table."""
_SMALLEST, _LARGEST = 0.3, 2.5
"""Times the trained objects' spreads."""


@dataclass(frozen=True)
class Table:
    """plane: as in `ops.PlaneFit`. objects: each one's rows of the frame, rising; the largest object comes first.

    oversized: the spreads of what stands on it and was left out for being larger than any trained object.
    """

    plane: tuple[float, float, float, float]
    objects: list[NDArray[np.int64]]
    oversized: list[float]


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

    fits = [ops.fit_plane(sample, tolerance, known=plane)] if plane else list(_large_planes(sample, tolerance))
    if not fits or fits[0].inliers < max(_LEAST_PLANE * len(sample), 3):
        cause = "Few of its points are on --plane. Has the camera moved?" if plane else "No table was found in it."
        raise DataError(f"{cause} --range leaves out what is far away.")
    surfaces = [_Surface(fit, sample, tolerance) for fit in fits]
    if surfaces[0].fit.plane[3] < 2 * tolerance:
        raise DataError("Its origin lies on the table. Give the points in the camera's frame, as it recorded them.")

    # A wall or the floor may be the larger plane, but the table is the nearest that carries something.
    tables = []
    for surface in sorted(surfaces, key=lambda surface: surface.distance):
        objects, oversized = surface.objects(seen, spreads)
        tables.append((surface.fit.inliers, Table(surface.fit.plane, [rows[found] for found in objects], oversized)))
        if objects:
            return tables[-1][1]
    return max(tables, key=lambda table: table[0])[1]


def _large_planes(sample: NDArray[Any], tolerance: float) -> Iterator[ops.PlaneFit]:
    """The largest, and then those that come near it."""
    fewest = 3.0
    while len(sample) >= fewest and (fit := ops.fit_plane(sample, tolerance)).inliers >= fewest:
        yield fit
        fewest = max(fewest, _RIVAL_SHARE * fit.inliers, _LEAST_PLANE * len(sample))
        sample = sample[np.abs(sample @ fit.plane[:3] + fit.plane[3]) > max(tolerance, 3 * fit.noise)]


class _Surface:
    """A plane that may be the table. In its own frame, z is the height over it and the camera is above the origin."""

    def __init__(self, fit: ops.PlaneFit, sample: NDArray[Any], tolerance: float) -> None:
        self.fit = fit
        self._turn = transforms.facing(np.array(fit.plane[:3]))
        self._cut = max(_CUT_DEVIATIONS * fit.noise, tolerance / 20)
        self._sample = self._placed(sample)
        on = np.abs(self._sample[:, 2]) <= self._cut
        self._top = self._sample[on]
        self.distance = float(np.median(np.linalg.norm(sample[on], axis=1)))

    def _placed(self, points: NDArray[Any]) -> NDArray[Any]:
        placed: NDArray[Any] = points @ self._turn
        placed[:, 2] += self.fit.plane[3]
        return placed

    def objects(
        self, seen: NDArray[Any], spreads: tuple[float, float] | None
    ) -> tuple[list[NDArray[np.int64]], list[float]]:
        above = self._sample[self._sample[:, 2] > 2 * self._cut, :]
        above = above[ops.hull_distance(self._top[:, :2], above[:, :2]) < 0]
        placed = self._placed(seen)
        raised = np.flatnonzero(placed[:, 2] > self._cut)
        if not len(above):
            return [], []
        points = placed.take(raised, axis=0)
        spacing = float(np.median(ops.knn(points, above[:64], 5).distances[:, -1]))
        smallest, largest = (_SMALLEST * spreads[0], _LARGEST * spreads[1]) if spreads else (0, np.inf)
        gap = _GAP_STEPS * max(spacing, self.fit.noise, self._cut / 8)
        gap = min(gap, max(2 * smallest, gap / 2)) if spreads else gap

        whole, crumbs, oversized = list[pieces.Rows](), list[pieces.Rows](), []
        candidates = [rows for rows in pieces.by_label(ops.cluster(points, gap)) if len(rows) >= pieces.FEWEST_POINTS]
        for rows, spread, outside in self._measured(points, candidates):
            piece = points[rows]
            if outside > spread or piece[:, 2].max() < 2 * self._cut or spread > transforms.spread(self._top):
                continue
            if spread > largest:
                oversized.append(spread)
            else:
                (whole if spread > max(smallest, gap / 2) else crumbs).append(rows)
        joined = pieces.with_crumbs(points, pieces.merged(points, whole, gap), crumbs, 2 * gap)
        floors = pieces.Floors(placed, self._top, self.fit, self._cut, gap)
        objects = [np.union1d(raised[rows], floors.inside(points[rows])) for rows in joined]
        return sorted(objects, key=len, reverse=True), oversized

    def _measured(
        self, points: NDArray[Any], candidates: list[NDArray[np.int64]]
    ) -> Iterator[tuple[NDArray[np.int64], float, float]]:
        """Each one's rows, its spread, and how far its centre is outside the table."""
        centres = np.array([points[rows, :2].mean(0) for rows in candidates], np.float32).reshape(-1, 2)
        outside = ops.hull_distance(self._top[:, :2], centres).tolist()
        return zip(candidates, (transforms.spread(points[rows]) for rows in candidates), outside, strict=True)
