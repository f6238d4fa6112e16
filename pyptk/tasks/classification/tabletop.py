"""From a depth camera's frame to the objects on its table."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk import io, ops
from pyptk.cloud import PointCloud
from pyptk.contracts.card import Description
from pyptk.contracts.dataset import Item
from pyptk.data.objects import Pool, load_pool
from pyptk.data.sources import naming, read_source
from pyptk.data.units import METRES
from pyptk.data.views.tabletop import Table, find_objects
from pyptk.errors import DataError, UsageError
from pyptk.io import depth
from pyptk.ops.arrays import is_tensor, on_host
from pyptk.tasks.classification.options import ObjectOptions
from pyptk.tasks.objects import reading, sizes
from pyptk.tasks.objects.settings import ObjectSettings

log = logging.getLogger(__name__)

_USUAL_DEPTH_SCALE = 0.001
_MOST_COLUMNS = 31
"""A wider array is an image, not a table of points."""


@dataclass(frozen=True)
class Detection:
    """One object of a frame. top: the likeliest classes, with their probabilities.

    position: the mean of its points, in the frame's units. indices: their rows; in an image, row * width + column.
    """

    label: str
    confidence: float
    top: dict[str, float]
    position: tuple[float, ...]
    indices: NDArray[np.int64] = field(repr=False)


class Detections(list[Detection]):
    """A frame's objects, the largest first. plane: the table's, as the option `plane` takes it."""

    def __init__(self, found: Iterable[Detection], plane: tuple[float, ...]) -> None:
        super().__init__(found)
        self.plane = plane

    def rows(self, path: Path) -> list[dict[str, Any]]:
        return [
            {
                "path": str(path),
                "object": number,
                "label": found.label,
                "confidence": found.confidence,
                "top": [{"label": label, "confidence": value} for label, value in found.top.items()],
                "position": list(found.position),
                "plane": list(self.plane),
                "points": len(found.indices),
                "indices": found.indices.tolist(),
            }
            for number, found in enumerate(self, start=1)
        ]


class Extractor:
    """Finds the objects that a model is to name, in frames of one camera."""

    def __init__(self, description: Description, settings: ObjectSettings, options: ObjectOptions) -> None:
        if not settings.partial:
            raise UsageError(
                "This model was trained on whole shapes, and a camera sees one side of each, so --tabletop would "
                "give wrong names. Train on views: ptk train MODEL MESHES --views 200"
            )
        self._description, self._settings, self._options = description, settings, options
        self.metres = METRES[options.units or "m"]
        self._plane = None if isinstance(options.plane, Path) else options.plane
        if isinstance(options.plane, Path):
            if not options.plane.is_file():
                raise UsageError(f"--plane takes four numbers A,B,C,D, or a frame's file, not '{options.plane}'.")
            self._plane = self._table(Item(options.plane))[1].plane

    def extract(self, item: Item) -> tuple[Table, list[Pool]]:
        cloud, table = self._table(item)
        if table.unfit and not table.objects:
            spread = max(table.unfit) * self.metres
            if error := sizes.wrong_units(
                item, spread, self._description.spreads, " or --depth-scale" * bool(self._options.intrinsics)
            ):
                raise error
        if table.unfit:
            log.warning("%s: left out %d things far from the size of any trained object.", item, len(table.unfit))
        table = replace(table, objects=table.objects[:1]) if self._options.largest else table
        fields = reading.fields_of(self._description)
        parts = (Item(cloud.select(rows), name=str(item)) for rows in table.objects)
        pools = [load_pool(part, self._settings.pool_size, fields, cached=False) for part in parts]
        for pool in pools:
            if error := reading.mismatch(item, pool, self._description.dim, fields):
                raise error
        return table, [replace(pool, up=table.plane[:3]) for pool in pools]

    def _table(self, item: Item) -> tuple[PointCloud, Table]:
        known = self._description.spreads
        spreads = known and (known[0] / self.metres, known[1] / self.metres)
        with naming(item):
            cloud = self._frame(item.source)
            return cloud, find_objects(cloud.positions, plane=self._plane, reach=self._options.range, spreads=spreads)

    def _frame(self, source: Any) -> PointCloud:
        if isinstance(source, str | PathLike) and Path(source).suffix.lower() == io.DEPTH_SUFFIX:
            return self._unprojected(depth.read(Path(source)))
        if isinstance(source, np.ndarray) or is_tensor(source):
            array = on_host(source)
            if array.ndim == 3 and array.shape[2] == 1:
                array = array[..., 0]
            if array.ndim == 2 and array.shape[1] > _MOST_COLUMNS:
                return self._unprojected(array)
            source = array.reshape(-1, array.shape[2]) if array.ndim == 3 else array
        return read_source(source)

    def _unprojected(self, image: NDArray[Any]) -> PointCloud:
        options, (height, width) = self._options, image.shape
        if not options.intrinsics:
            raise DataError("A depth image needs the camera's --intrinsics FX,FY,CX,CY, in pixels.")
        lens = ops.Intrinsics(*options.intrinsics)
        if not (abs(lens.cx - width / 2) < width / 4 and abs(lens.cy - height / 2) < height / 4):
            raise DataError(f"It is {width} x {height}, and --intrinsics put its middle at {lens.cx:g}, {lens.cy:g}.")
        scale = options.depth_scale or (self.metres if image.dtype.kind == "f" else _USUAL_DEPTH_SCALE)
        # Programs state either metres in a step or steps in a metre, and no sensor has steps longer than that.
        z = image.astype(np.float64) * (min(scale, 1 / scale) / self.metres)
        if image.dtype == np.uint16:
            z[image == np.iinfo(np.uint16).max] = 0  # How some sensors mark no return.
        return PointCloud(lens.points(np.arange(width), np.arange(height)[:, None], z.clip(0)).reshape(-1, 3))
