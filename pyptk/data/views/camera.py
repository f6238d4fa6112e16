"""A virtual depth camera. A view is points in its frame: x is right, y is down and z is forward."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, PositiveFloat

from pyptk import ops
from pyptk.cloud import Mesh
from pyptk.contracts.dataset import Axis, Pose
from pyptk.contracts.settings import Settings, split_numbers
from pyptk.data import transforms
from pyptk.data.surface import face_areas
from pyptk.errors import DataError, UsageError

Rng = np.random.Generator
_Middle = Annotated[float, Field(ge=4)]
Lens = Annotated[tuple[PositiveFloat, PositiveFloat, _Middle, _Middle], BeforeValidator(split_numbers)]
"""fx, fy, cx, cy. The image is taken to reach as far beyond the last two."""

USUAL_VIEWS = 200
_USUAL_NOISE = 0.03
_USUAL_DISTANCES = (3.0, 8.0)  # radii
_NEAREST, _FARTHEST = 1.2, 2000  # radii
_ELEVATIONS = np.radians([15, 75])
_STEEPEST_SEEN = np.radians([65, 88])
_NOISE_BLOB_PIXELS = 4
_PIXELS_PER_POINT = 2.5
_MOST_PIXELS = 1 << 20
_PROBES, _PROBE_POINTS = 12, 256
_TRIES = 20
_LEAST_AREA, _LEAST_RELIEF = 0.3, 0.15
"""An informative view has these shares of what the mesh's typical view has."""


class _Glimpse(NamedTuple):
    """Some of the pixels that hit, each (n,). area: that of the whole outline, in square radii."""

    intrinsics: ops.Intrinsics
    columns: NDArray[Any]
    rows: NDArray[Any]
    depth: NDArray[Any]
    facing: NDArray[Any]
    area: float

    def points(self) -> NDArray[Any]:
        return self.intrinsics.points(self.columns, self.rows, self.depth)

    def relief(self) -> float:
        """The deviation from the best plane."""
        if not self.area:
            return 0.0
        points = self.intrinsics.points(*(part[:_PROBE_POINTS] for part in (self.columns, self.rows, self.depth)))
        points -= np.einsum("nd->d", points) / len(points)
        return math.sqrt(max(np.linalg.eigvalsh(points.T @ points)[0] / len(points), 0))


class Subject:
    """A mesh in the unit ball. radius: what it had. spreads: the least and greatest of its views, in its own units."""

    def __init__(self, mesh: Mesh) -> None:
        used, corners = np.unique(mesh.faces[face_areas(mesh) > 0], return_inverse=True)
        vertices = mesh.positions[used]
        vertices -= (vertices.min(0) + vertices.max(0)) / 2
        self.radius = float(np.linalg.norm(vertices, axis=1).max())
        self.vertices = (vertices / self.radius).astype(np.float32)
        self.faces = corners.reshape(-1, 3).astype(np.int32)

        rng = np.random.default_rng(0)
        probes = [
            self.glimpse(_turn("any", rng), _USUAL_DISTANCES[0], None, _PROBE_POINTS, rng) for _ in range(_PROBES)
        ]
        self._area = float(np.median([probe.area for probe in probes]))
        self._relief = float(np.median([probe.relief() for probe in probes]))
        if not self._area:
            raise DataError("The mesh is too thin for a camera to see. Does a stray face lie far from the rest?")
        spreads = [self.radius * transforms.spread(probe.points()) for probe in probes if self.is_informative(probe)]
        self.spreads = min(spreads, default=self.radius), max(spreads, default=self.radius)

    def is_informative(self, glimpse: _Glimpse) -> bool:
        """Not if it is seen edge-on, or shows only one flat side. A sheet's relief is mere rounding."""
        return glimpse.area >= _LEAST_AREA * self._area and glimpse.relief() >= _LEAST_RELIEF * self._relief - 1e-5

    def glimpse(self, turn: NDArray[Any], distance: float, lens: Lens | None, count: int, rng: Rng) -> _Glimpse:
        """Up to `count` pixels. Without a lens, the focal length is one that gives that many."""
        placed = turn.astype(np.float32) @ self.vertices.T
        placed[2] += distance
        rays = placed[:2] / placed[2]
        low, high = rays.min(1).astype(np.float64), rays.max(1).astype(np.float64)
        field = float(np.prod(np.maximum(high - low, 1e-3 / distance)))
        if lens:
            focal, half = np.array(lens[:2]), np.array(lens[2:])
            low, high = np.maximum(low, -half / focal), np.minimum(high, half / focal)
        else:
            focal = np.full(2, math.sqrt(_PIXELS_PER_POINT * count / field))
        while True:
            center = rng.random(2) - low * focal
            width, height = np.ceil(high * focal + center).astype(int).clip(1).tolist()
            intrinsics = ops.Intrinsics(*focal, *center)
            depth, facing = ops.render_depth(placed.T, self.faces, intrinsics, width, height)
            hits = np.flatnonzero(depth > 0)
            if lens or len(hits) >= count or 2 * depth.size > _MOST_PIXELS:
                break
            focal *= math.sqrt(min(1.3 * count / (len(hits) + 1), _MOST_PIXELS / depth.size))
        chosen = rng.permutation(hits)[:count]
        rows, columns = np.divmod(chosen, width)
        area = len(hits) * distance**2 / (intrinsics.fx * intrinsics.fy)
        return _Glimpse(intrinsics, columns, rows, depth.take(chosen), facing.take(chosen), area)


class Camera(Settings):
    """The [samples.camera] table, and the options of `ptk render`. docs/settings.md explains each key."""

    pose: Pose = "any"
    noise: Annotated[float, Field(ge=0, le=1)] | None = None
    informative: bool = True
    intrinsics: Lens | None = None
    distance: Annotated[tuple[PositiveFloat, PositiveFloat], BeforeValidator(split_numbers)] | None = None

    def for_units(self, units: str | None) -> "Camera":
        """With its noise decided: meshes with units are parts that a real camera will see."""
        if self.distance and not units:
            raise UsageError("The camera's distance is in metres, so say with --units what the meshes are in.")
        return self if self.noise is not None else self.model_copy(update={"noise": _USUAL_NOISE if units else 0.0})

    def view(self, subject: Subject, count: int, rng: Rng, *, up: Axis = "z", metres: float = 1.0) -> NDArray[Any]:
        """Up to `count` points (n, 3) in random order, in the mesh's units times `metres`."""
        radius = subject.radius * metres
        distances = np.array(self.distance) / radius if self.distance else _USUAL_DISTANCES
        if min(distances) > _FARTHEST:
            raise DataError(
                f"The camera would be {min(distances):,.0f} radii away. --distance is in metres; check --units."
            )
        seen = None
        for _ in range(_TRIES):
            distance = max(math.exp(rng.uniform(*np.sort(np.log(distances)))), _NEAREST)
            turn = _turn(self.pose, rng) @ np.eye(3)[transforms.Z_UP_ORDER[up]]
            # More with noise, which loses some.
            glimpse = subject.glimpse(turn, distance, self.intrinsics, count + count // 3 * bool(self.noise), rng)
            seen = glimpse if glimpse.area else seen
            if glimpse.area and (not self.informative or subject.is_informative(glimpse)):
                break
        if seen is None:
            raise DataError("At that distance and focal length, the mesh is smaller than a pixel. Check --units.")
        points = _sensed(seen, self.noise * rng.uniform(0.2, 1), count, rng) if self.noise else seen.points()
        return np.asarray(points * radius, np.float32)


def _turn(pose: Pose, rng: Rng) -> NDArray[Any]:
    """From a mesh's axes, z up, to the camera's."""
    if pose == "any":
        # Uniform, because the sine of the middle angle is.
        roll, height, heading = rng.uniform(-1, 1, 3)
        return transforms.turns([np.pi * roll, math.asin(height), np.pi * heading])
    if pose == "euler":
        return transforms.turns(rng.uniform(0, 2 * np.pi, 3))
    return transforms.turns([np.pi / 2 + rng.uniform(*_ELEVATIONS), 0, rng.uniform(0, 2 * np.pi)])


def _sensed(glimpse: _Glimpse, deviation: float, count: int, rng: Rng) -> NDArray[Any]:
    """As a triangulating sensor has it: no return from steep surfaces, noise in blobs, and depth in steps."""
    steepest = min(math.cos(rng.uniform(*_STEEPEST_SEEN)), float(glimpse.facing.mean()) / 2)
    kept = np.flatnonzero(glimpse.facing >= steepest)[:count]
    columns, rows = glimpse.columns[kept], glimpse.rows[kept]
    blob_rows, blob_columns = rows // _NOISE_BLOB_PIXELS, columns // _NOISE_BLOB_PIXELS
    across = blob_columns.max() + 1
    blobs = rng.standard_normal(((blob_rows.max() + 1) * across, 3), np.float32)
    errors = deviation * math.sqrt(0.5) * blobs.take(blob_rows * across + blob_columns, axis=0)
    depth = glimpse.depth[kept] + errors[:, 2] + deviation * 0.5 * rng.standard_normal(len(kept), np.float32)
    step = deviation * rng.uniform(0.1, 2)
    points = glimpse.intrinsics.points(columns, rows, np.round(depth / step) * step)
    points[:, :2] += errors[:, :2]
    return points


def view_counts(labels: NDArray[np.int64], per_class: int) -> NDArray[np.int64]:
    """For each mesh, so that every class has that many views, and every mesh at least one."""
    counts = np.empty(len(labels), np.int64)
    for label in np.unique(labels):
        members = labels == label
        counts[members] = np.diff(np.arange(members.sum() + 1) * per_class // members.sum())
    return counts.clip(1)
