"""A scene as tiles of voxels with their features. A voxel is the same in every tile, however the scene is cut."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk import ops
from pyptk.cloud import PointCloud
from pyptk.data.scenes import geometry
from pyptk.data.scenes.scene import Scene
from pyptk.data.scenes.spill import Box, Spill
from pyptk.data.scenes.survey import NO_CODE, cell_hashes

_ORIGIN = (0, 0, 0)
_DITHER = 2.0**-20
"""Metres. It leaves no two distances equal, so that the neighbours do not depend on how the search tree fell."""


@dataclass(frozen=True)
class Voxelling:
    """voxel, column: sizes in metres. fields: those of the files to use. geometry: whether to derive features too."""

    voxel: float
    column: float
    fields: tuple[str, ...]
    geometry: bool

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.fields + (geometry.NAMES if self.geometry else ())

    @property
    def halo(self) -> float:
        """No point farther than this from a voxel changes its label."""
        return self.column + self.voxel * (1 + (geometry.REACH if self.geometry else 0))

    @property
    def record(self) -> np.dtype[Any]:
        return np.dtype([("xyz", "f8", 3), ("serial", "i8"), ("code", "i4"), ("fields", "f4", (len(self.fields),))])


@dataclass(frozen=True)
class Tile:
    """The voxels of a box and its halo.

    positions: (V, 3), from the scene's anchor. features: (V, F), unscaled. codes: (V,).
    own: (V,), whether a voxel stands for some of the scene's own points inside the box.
    spans: where those points' records lie in the spill, each with its records' voxels.
    """

    positions: NDArray[np.float64]
    features: NDArray[np.float32]
    codes: NDArray[np.int32]
    own: NDArray[np.bool_]
    spans: list[tuple[int, NDArray[np.int64]]]


class TiledScene:
    """Reads a scene once, and spills the first point of each voxel of each chunk. Close it when done.

    share: of the points to keep, at random. folder: for the temporary file.
    """

    def __init__(self, scene: Scene, voxelling: Voxelling, folder: Path | None, share: float = 1.0) -> None:
        self.scene, self.voxelling = scene, voxelling
        self.spill = Spill(voxelling.record, voxelling.column / 2, folder)
        self.chunk_spans = []
        rng = np.random.default_rng(0)
        for chunk in scene.chunks():
            cloud, _ = scene.placed(chunk)
            cloud = cloud if share == 1 else cloud.select(rng.random(len(cloud)) < share)
            self.chunk_spans.append(self._append(cloud, scene))
        self.own_records = self.spill.size

    def close(self) -> None:
        self.spill.table.close()

    def borrow(self, cloud: PointCloud, lender: Scene) -> None:
        """Add placed points of an adjoining scene, as context."""
        self._append(cloud, lender)

    def boxes(self, most_records: int) -> list[Box]:
        return list(self.spill.boxes(self.own_records, most_records, self._halo_cells))

    def codes(self, box: Box) -> Iterator[NDArray[np.int32]]:
        return (self.spill.table.read(start, stop)["code"] for start, stop in self.spill.spans(box))

    def tile(self, box: Box) -> Tile:
        spans = self.spill.spans(box.grown(self._halo_cells))
        records = np.concatenate([self.spill.table.read(start, stop) for start, stop in spans])
        # In the order of the file, so that the first point of a voxel is the same as in any other tile.
        order = np.argsort(records["serial"])
        kept, places = ops.voxel_sample(records["xyz"].take(order, axis=0), self.voxelling.voxel, origin=_ORIGIN)
        voxels = np.empty_like(places)
        voxels[order] = places
        records = records.take(order[kept])

        own, own_spans = np.zeros(len(records), np.bool_), []
        starts, offsets = np.array(spans)[:, 0], np.cumsum([0, *(stop - start for start, stop in spans)])
        for start, stop in self.spill.spans(box):
            around = np.searchsorted(starts, start, "right") - 1
            found = voxels[offsets[around] + start - starts[around] :][: max(min(stop, self.own_records) - start, 0)]
            own[found] = True
            own_spans.append((start, found))

        noise = cell_hashes(records["serial"][:, None]).view(np.uint16).reshape(-1, 4)[:, :3]
        positions = records["xyz"] + noise * (_DITHER / 2**16)
        features = np.empty((len(records), len(self.voxelling.feature_names)), np.float32)
        features[:, : len(self.voxelling.fields)] = records["fields"]
        if self.voxelling.geometry:
            geometry.write_features(positions, self.voxelling.voxel, features[:, len(self.voxelling.fields) :])
        return Tile(positions, features, records["code"].copy(), own, own_spans)

    @property
    def _halo_cells(self) -> int:
        return math.ceil(self.voxelling.halo / self.spill.cell)

    def _append(self, cloud: PointCloud, owner: Scene) -> tuple[int, int]:
        positions = self.scene.local(cloud.positions)
        kept = ops.voxel_sample(positions, self.voxelling.voxel, origin=_ORIGIN).indices
        cloud = cloud.select(kept)
        records = np.empty(len(kept), self.voxelling.record)
        records["xyz"], records["serial"] = positions[kept], self.spill.size + np.arange(len(kept))
        records["code"] = owner.codes(cloud) if owner is self.scene else NO_CODE
        records["fields"] = owner.measured(cloud, self.voxelling.fields)
        return self.spill.append(records)
