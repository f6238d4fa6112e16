"""A scene as tiles of voxels with their features. A voxel is the same in every tile, however the scene is cut."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk import ops
from pyptk.cloud import PointCloud
from pyptk.contracts.card import Description
from pyptk.data.scenes import geometry
from pyptk.data.scenes.scene import Scene
from pyptk.data.scenes.spill import Box, Span, Spill
from pyptk.data.scenes.survey import NO_CODE, cell_hashes
from pyptk.data.scenes.variants import Variant

_ORIGIN = (0, 0, 0)
_RECORDS_AT_ONCE = 1 << 21
_DITHER = 2.0**-20
"""Metres. It leaves no two distances equal, so that the neighbours do not depend on how the search tree fell."""


@dataclass(frozen=True)
class Voxelling:
    """voxel, column: sizes in metres. fields: those of the files to use. geometry: whether to derive features too."""

    voxel: float
    column: float
    fields: tuple[str, ...]
    geometry: bool

    @classmethod
    def of(cls, data: Description) -> "Voxelling":
        """That of a trained model."""
        fields = tuple(feature.name for feature in data.features if feature.name not in geometry.NAMES)
        return cls(data.samples["voxel"], data.samples["column"], fields, data.samples["geometry"])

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
    spans: list[tuple[int, NDArray[np.int32]]]


class TiledScene:
    """Reads a scene once, and spills the first point of each voxel of each chunk. Close it when done.

    folder: for the temporary file.
    """

    def __init__(self, scene: Scene, voxelling: Voxelling, folder: Path | None, variant: Variant | None = None) -> None:
        self.scene, self.voxelling = scene, voxelling
        self.spill = Spill(voxelling.record, voxelling.column / 2, folder)
        self.chunk_spans = []
        for number, chunk in enumerate(scene.chunks()):
            cloud = self._local(scene.placed(chunk)[0])
            cloud = variant.applied(cloud, voxelling.column, number) if variant else cloud
            self.chunk_spans.append(self._append(cloud, scene))
        self.own_records = self.spill.size

    def close(self) -> None:
        self.spill.table.close()

    def borrow(self, cloud: PointCloud, lender: Scene) -> None:
        """Add placed points of an adjoining scene, as context."""
        self._append(self._local(cloud), lender)

    def boxes(self, most_voxels: int) -> list[Box]:
        def distinct(spans: list[Span]) -> int:
            return len(self._distinct(spans)[0])

        return list(self.spill.boxes(self.own_records, most_voxels, self._halo_cells, distinct))

    def codes(self, box: Box) -> Iterator[NDArray[np.int32]]:
        return (self.spill.table.read(start, stop)["code"] for start, stop, _ in self.spill.spans(box, 0, 0))

    def tile(self, box: Box) -> Tile:
        records, own_spans = self._distinct(self.spill.spans(box, self._halo_cells, self.own_records))
        own = np.zeros(len(records), np.bool_)
        for _, voxels in own_spans:
            own[voxels] = True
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

    def _distinct(self, spans: list[Span]) -> tuple[NDArray[Any], list[tuple[int, NDArray[np.int32]]]]:
        """Each voxel's first record, which is the same in any tile; and the own spans, with their records' voxels."""
        kept, own_spans = np.empty(0, self.voxelling.record), []
        groups = np.cumsum([span.stop - span.start for span in spans]) // _RECORDS_AT_ONCE
        for _, group in itertools.groupby(zip(spans, groups, strict=True), key=lambda pair: pair[1]):
            batch = [span for span, _ in group]
            pieces = [kept, *(self.spill.table.read(span.start, span.stop) for span in batch)]
            records = np.concatenate([piece.view(np.uint8) for piece in pieces]).view(kept.dtype)
            firsts, voxels = ops.voxel_sample(records["xyz"], self.voxelling.voxel, origin=_ORIGIN)
            found = np.split(voxels, np.cumsum([len(piece) for piece in pieces]))[1:-1]
            own_spans += [
                (span.start, part.astype(np.int32)) for span, part in zip(batch, found, strict=True) if span.own
            ]
            kept = records.take(firsts)
        return kept, own_spans

    def _local(self, cloud: PointCloud) -> PointCloud:
        return PointCloud(self.scene.local(cloud.positions), cloud.fields)

    def _append(self, cloud: PointCloud, owner: Scene) -> tuple[int, int]:
        kept = ops.voxel_sample(cloud.positions, self.voxelling.voxel, origin=_ORIGIN).indices
        cloud = cloud.select(kept)
        records = np.empty(len(kept), self.voxelling.record)
        records["xyz"], records["serial"] = cloud.positions, self.spill.size + np.arange(len(kept))
        records["code"] = owner.codes(cloud) if owner is self.scene else NO_CODE
        records["fields"] = owner.measured(cloud, self.voxelling.fields)
        records["fields"][:, np.isin(self.voxelling.fields, self.scene.lacking(self.voxelling.fields))] = np.nan
        return self.spill.append(records)
