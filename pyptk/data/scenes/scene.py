"""One scene, read in chunks, in metres and with z up."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyptk import io
from pyptk.cloud import COLOR_FIELDS, LABEL_FIELD, PointCloud
from pyptk.contracts.dataset import Axis, Item, Stream
from pyptk.data import cache
from pyptk.data.features import MEASURED, color_range, named_fields
from pyptk.data.scenes import units
from pyptk.data.scenes.survey import Survey, codes_of, survey
from pyptk.data.sources import naming, read_source
from pyptk.data.transforms import Z_UP_ORDER
from pyptk.errors import DataError, listed
from pyptk.io import atomic, edits
from pyptk.io.columns import field_names

_SURVEY_VERSION = 1
_NO_DATA = 1e12
"""Some programs write the largest float where they have no position."""
_ENOUGH_TO_JUDGE, _WIDEST_SPACING = 3000, 10.0  # points, metres
_STEPS_PER_METRE = 8192
"""Local positions are rounded to these. No decimal lies halfway between two, so a moved scene rounds the same."""
_ROOM_AXES = {"room_x": 0, "room_y": 1, "room_z": 2, "room_height": 2}
_RAW_REFLECTANCE = "raw_reflectance"
"""Features that imported models were fed: a point's place in its file's bounds, from 0 to 1, its height over the
lowest point, and the reflectance as it is stored."""


class Needs(NamedTuple):
    """fields: those to read, besides the labels. required: those of them without which a scene is refused."""

    fields: Sequence[str]
    required: Sequence[str] = ()
    label_field: str = LABEL_FIELD


class Scene:
    def __init__(self, item: Item, frame: io.Frame, scale: units.Scale, up: Axis, needs: Needs) -> None:
        self.item, self.frame, self.label_field, self._required = item, frame, needs.label_field, needs.required
        self._scale, self._order = np.array([scale.across, scale.across, scale.up]), Z_UP_ORDER[up]
        self._assumed, self.has_asprs_codes = scale.assumed, frame.asprs and needs.label_field == LABEL_FIELD
        self._wanted = sorted({*needs.fields, needs.label_field, "withheld", "synthetic"})
        self._wanted += ["reflectance"] if _RAW_REFLECTANCE in needs.fields else []

    def __str__(self) -> str:
        return str(self.item)

    def chunks(self) -> Iterator[PointCloud]:
        """As they are in the source."""
        source = self.item.source
        if path := _path_of(self.item):
            yield from io.chunks(path, {*self._wanted, *(field_names([name])[0] for name in self._wanted)})
            return
        with naming(self.item):
            for cloud in source.chunks() if isinstance(source, Stream) else [read_source(source)]:
                for first in range(0, max(len(cloud), 1), edits.CHUNK_POINTS):
                    yield cloud.select(slice(first, first + edits.CHUNK_POINTS))

    def placed(self, chunk: PointCloud) -> tuple[PointCloud, NDArray[np.bool_]]:
        """The chunk's points that have a position and are not withheld, in metres and with z up; and which they are."""
        if chunk.positions.shape[1] != 3:
            raise DataError(f"{self.item}: a scene needs x, y and z, and its points are 2D.")
        usable = has_position(chunk.positions) & (chunk.fields.get("withheld", 0) == 0)
        fields = named_fields(chunk, self._wanted)
        fields |= {name: chunk.positions[:, self._order[_ROOM_AXES[name]]] for name in _ROOM_AXES.keys() & self._wanted}
        if _RAW_REFLECTANCE in self._wanted and "reflectance" in fields:
            fields[_RAW_REFLECTANCE] = fields["reflectance"]
        wanted = PointCloud(chunk.positions, fields)
        self.refuse_if_missing([name for name in self._required if name not in wanted.fields])
        kept = wanted if usable.all() else wanted.select(usable)
        return PointCloud(kept.positions.take(self._order, axis=1) * self._scale, kept.fields), usable

    @functools.cached_property
    def survey(self) -> Survey:
        path, source = _path_of(self.item), self.item.source
        files = [path] if path else source.files if isinstance(source, Stream) else ()
        if not files:
            return self._surveyed()
        others = [(file.name, cache.stamp(file)) for file in files[1:]]
        asked = cache.key(_SURVEY_VERSION, self._scale.tolist(), self._order, self.label_field, self._wanted, others)
        entry = cache.version_folder("surveys", files[0]) / asked
        with contextlib.suppress(OSError, ValueError):
            return Survey.model_validate_json(entry.read_bytes())
        found = self._surveyed()
        with contextlib.suppress(OSError):
            atomic.write_text(entry, found.model_dump_json())
        return found

    def lacking(self, fields: Sequence[str]) -> list[str]:
        """Those that are absent, or only placeholders: a sensor's field, or all of its colour, at zero throughout."""
        held = self.survey.fields
        blank = {name for group in MEASURED if not any(map(held.get, group)) for name in group}
        return [name for name in fields if name not in held or name in blank]

    def refuse_if_missing(self, missing: Sequence[str]) -> None:
        if missing:
            raise DataError(
                f"{self.item}: it has no {listed(missing)}, which the model uses. See --features in training."
            )

    def local(self, positions: NDArray[np.float64]) -> NDArray[np.float64]:
        """Placed positions, from the anchor."""
        return np.rint((positions - self.survey.anchor) * _STEPS_PER_METRE) / _STEPS_PER_METRE

    def in_file(self, position: NDArray[np.float64]) -> NDArray[np.float64]:
        """The horizontal coordinates that a placed position has in the source."""
        return np.asarray(position / self._scale)[:2]

    def codes(self, cloud: PointCloud) -> NDArray[np.int32]:
        with naming(self.item):
            return codes_of(cloud, self.label_field)

    def measured(self, cloud: PointCloud, fields: Sequence[str]) -> NDArray[np.float32]:
        """(N, len(fields)), free of this file's scales: intensity is its rank in the file, and colours are 0 to 1.

        What the scene lacks is NaN.
        """
        table, lacking = np.full((len(cloud), len(fields)), np.nan, np.float32), self.lacking(fields)
        for column, name in enumerate(fields):
            if name in lacking:
                continue
            values: NDArray[Any] = cloud.fields[name]
            if quantiles := self.survey.quantiles.get(name):
                values = np.interp(values, quantiles, np.linspace(0, 1, len(quantiles)))
            elif name in COLOR_FIELDS:
                values = values / color_range(self.survey.brightest, values.dtype)
            elif (axis := _ROOM_AXES.get(name)) is not None:
                low, high = self.survey.low[axis], self.survey.high[axis]
                values = (values * self._scale[axis] - low) / (name == "room_height" or high - low or 1)
            table[:, column] = values
        return table

    def _surveyed(self) -> Survey:
        with naming(self.item):
            return survey((self.placed(chunk)[0] for chunk in self.chunks()), self.label_field)

    def check_units(self) -> None:
        """Refuse what is evidently not in the metres that were assumed."""
        found = self.survey
        across, _, up = np.subtract(found.high, found.low)
        if self._assumed and max(map(abs, found.high[:2])) <= 180 and 0 < across < 0.2 and up > 50 * across:
            raise DataError(f"{self.item}: its coordinates look like degrees. Reproject it to a CRS in metres or feet.")
        if self._assumed and found.points > _ENOUGH_TO_JUDGE and found.spacing > _WIDEST_SPACING:
            raise DataError(
                f"{self.item}: its points are {found.spacing:.0f} apart, in no stated unit. Say which with --units."
            )


def has_position(positions: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Of rows (N, D)."""
    return np.asarray(np.einsum("nd,nd->n", positions, positions) < _NO_DATA**2)


def open_scenes(
    items: Sequence[Item], needs: Needs, *, up: Axis, given: str | None, trained: str | None
) -> list[Scene | DataError]:
    """Each item as a scene, or what is wrong with it. given: --units. trained: that of the training data."""
    frames: dict[str, io.Frame] = {}
    failures: dict[str, DataError] = {}
    for item in items:
        try:
            frames[str(item)] = io.frame(path) if (path := _path_of(item)) else io.Frame()
        except DataError as error:
            failures[str(item)] = error
    scales = units.scales_of(frames, given, trained) | failures
    return [
        scale if isinstance(scale := scales[str(item)], DataError) else Scene(item, frames[str(item)], scale, up, needs)
        for item in items
    ]


def _path_of(item: Item) -> Path | None:
    return Path(item.source) if isinstance(item.source, str | PathLike) else None
