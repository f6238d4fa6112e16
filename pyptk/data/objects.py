"""Reading an object once, and keeping only as many of its points as a model will ever draw from."""

import contextlib
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from pyptk import io
from pyptk.cloud import COLOR_FIELDS, LABEL_FIELD, Mesh, PointCloud
from pyptk.contracts.dataset import Item
from pyptk.data import cache, transforms
from pyptk.data.features import named_fields, unit_colors
from pyptk.data.sources import naming, read_source
from pyptk.data.surface import sample_surface
from pyptk.data.views.camera import Subject
from pyptk.errors import DataError
from pyptk.io import atomic

_STRAY = 100
"""Times the distance from the middle within which nine tenths of the points lie."""
_POOL_VERSION = 4
_WORTH_CACHING_BYTES = 1 << 18


@dataclass(frozen=True)
class Pool:
    """Some of an object's points.

    positions: (P, D), centred and scaled into the unit cube before they became float32.
    center, scale: what they were less, and were then divided by.
    fields: (P,) each; colours are in 0..1.
    digest: of the whole object, so that a copy under another name is recognised.
    dropped: how many rows had no position, or were strays.
    codes: the distinct values of the label field in the whole object, if that was asked for.
    subject: the mesh, if views of it are wanted instead of these points.
    up: for a view, the vertical in the camera's frame.
    """

    positions: NDArray[np.float32]
    center: NDArray[np.float64]
    scale: float
    fields: dict[str, NDArray[np.float32]]
    digest: int
    from_mesh: bool
    dropped: int
    codes: NDArray[np.float64]
    subject: Subject | None = None
    up: tuple[float, ...] = (0, -1, 0)

    @property
    def is_centred(self) -> bool:
        """Then a view no longer says where the camera was."""
        return bool(np.linalg.norm(self.center) <= self.spreads[1] * 1.5)

    @cached_property
    def spreads(self) -> tuple[float, float]:
        """The least and greatest RMS radius of its samples, in the object's own units."""
        return (
            self.subject.spreads if self.subject else (spread := self.scale * transforms.spread(self.positions), spread)
        )


def load_pool(
    item: Item, size: int, fields: Sequence[str], *, cached: bool, views: bool = False, label_field: str | None = None
) -> Pool:
    """At most `size` points, with those of `fields` that the object has. It depends on the object alone.

    views: a mesh is kept, to be rendered. label_field: a field of codes to keep as well.
    """
    if cached and isinstance(item.source, str | PathLike):
        path = Path(item.source)
        if path.is_file() and path.stat().st_size > _WORTH_CACHING_BYTES and not (views and io.has_faces(path)):
            return _cached_pool(item, path, size, fields, label_field)
    with naming(item):
        cloud = read_source(item.source)
        if views and isinstance(cloud, Mesh):
            return replace(_pool(cloud, 1, ()), subject=Subject(cloud))
        return _pool(cloud, size, fields, label_field)


def _pool(cloud: PointCloud, size: int, wanted: Sequence[str], label_field: str | None = None) -> Pool:
    fields = named_fields(cloud, [*wanted, label_field] if label_field else wanted)
    if cloud.fields.keys() >= set(COLOR_FIELDS) and fields.keys() & COLOR_FIELDS:
        colors = unit_colors([cloud.fields[name] for name in COLOR_FIELDS])
        fields |= {name: values for name, values in zip(COLOR_FIELDS, colors, strict=True) if name in fields}

    rng = np.random.default_rng(0)
    from_mesh = isinstance(cloud, Mesh)
    if isinstance(cloud, Mesh):
        points, dropped = sample_surface(Mesh(cloud.positions, fields, faces=cloud.faces), size, rng, label_field), 0
    else:
        points = PointCloud(cloud.positions, fields).finite()
        # Depth cameras and scanners write 0 0 0 where they saw nothing.
        measured = np.einsum("nd,nd->n", points.positions, points.positions) > 0
        if 1 < len(points) - measured.sum() < len(points):
            points = points.select(measured)
        points = _without_strays(points)
        dropped = len(cloud) - len(points)
    if not len(points):
        raise DataError("There is no point with a finite position.")
    if len(points) > size:
        points = points.select(rng.choice(len(points), size, replace=False))

    center = points.positions.mean(0)
    positions = points.positions - center
    scale = float(np.abs(positions).max()) or 1.0
    kept = {name: values.astype(np.float32) for name, values in points.fields.items()}
    codes = np.unique(fields.get(label_field or "", [])).astype(np.float64)
    return Pool((positions / scale).astype(np.float32), center, scale, kept, _digest(cloud), from_mesh, dropped, codes)


def _without_strays(cloud: PointCloud) -> PointCloud:
    """One far point would shrink the rest to a dot in the unit ball."""
    if len(cloud) < 10:
        return cloud
    middle = np.median(cloud.positions[:: len(cloud) // 100 + 1], axis=0)
    distances = np.abs(cloud.positions - middle) @ np.ones(len(middle))
    usual = np.partition(distances, place := len(cloud) * 9 // 10 - 1)[place]
    return cloud.select(distances <= _STRAY * usual) if 0 < _STRAY * usual < distances.max() else cloud


def _digest(cloud: PointCloud) -> int:
    digest = hashlib.sha256(cloud.positions.tobytes())
    for name in sorted(cloud.fields.keys() - {LABEL_FIELD}):
        digest.update(cloud.fields[name].tobytes())
    if isinstance(cloud, Mesh):
        digest.update(cloud.faces.tobytes())
    return int.from_bytes(digest.digest()[:8], "little", signed=True)


def _cached_pool(item: Item, path: Path, size: int, fields: Sequence[str], label_field: str | None) -> Pool:
    entry = (
        cache.cache_folder() / "objects" / cache.key(_POOL_VERSION, path.resolve(), size, sorted(fields), label_field)
    )
    stamp = list(cache.stamp(path))
    with contextlib.suppress(OSError, safetensors.SafetensorError):
        arrays = safetensors.numpy.load(entry.read_bytes())
        digest, from_mesh, dropped, *stored_stamp = arrays.pop("#facts").tolist()
        if stored_stamp == stamp:
            frame, codes = arrays.pop("#frame"), arrays.pop("#codes")
            return Pool(
                arrays.pop("#positions"), frame[:-1], float(frame[-1]), arrays, digest, bool(from_mesh), dropped, codes
            )

    pool = load_pool(item, size, fields, cached=False, label_field=label_field)
    facts = np.array([pool.digest, pool.from_mesh, pool.dropped, *stamp], np.int64)
    # The cache only saves time, so a full or read-only one does not stop the work.
    with contextlib.suppress(OSError), atomic.replacing(entry, durable=False) as partial:
        arrays = {
            "#facts": facts,
            "#codes": pool.codes,
            "#frame": np.append(pool.center, pool.scale),
            "#positions": np.ascontiguousarray(pool.positions),
            **pool.fields,
        }
        partial.write_bytes(safetensors.numpy.save(arrays))
    return pool
