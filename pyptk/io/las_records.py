"""A LAS file's variable-length records: what they say of the coordinates, and carrying them over byte for byte."""

import struct
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import numpy as np
from laspy.vlrs import known

from pyptk.errors import DataError
from pyptk.io.edits import Frame

COPC = "copc"
LASZIP = "laszip encoded"
_EXTRA_BYTES = ("LASF_Spec", 4)
_DESCRIPTOR_BYTES = 192
_EXTRA_TYPES = ("", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")
_HAS_MIN_AND_MAX = 0b110
_MOST_UNCLAIMED = 7
"""Bytes in one descriptor. laspy takes the higher bits of that count for the flags of a scale and an offset."""

# GeoTIFF's keys and values.
_MODEL_TYPE, _GEOGRAPHIC_CRS, _PROJECTED_CRS, _LINEAR_UNIT, _VERTICAL_CRS, _VERTICAL_UNIT = (
    1024,
    2048,
    3072,
    3076,
    4096,
    4099,
)
_GEOGRAPHIC_MODEL = 2
_UNIT_METRES = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}


def raw_records(path: Path) -> tuple[list[Any], list[Any]]:
    """The records before the points and those after, unparsed: laspy writes the ones that it knows in its own way."""
    with path.open("rb") as file:
        header = file.read(375)
        size, points, count = struct.unpack_from("<HII", header, 94)
        start, extended = struct.unpack_from("<QI", header, 235) if header[25] >= 4 else (0, 0)
        before = _records(file, range(size, points), count, "<2x16sHH32s")
        return before, _records(file, range(start, path.stat().st_size), extended, "<2x16sHQ32s")


def _records(file: BinaryIO, room: range, count: int, layout: str) -> list[Any]:
    def take(size: int) -> bytes:
        if file.tell() + size > room.stop:
            raise DataError(f"Not a whole LAS or LAZ file: its {count:,} variable-length records do not fit in it.")
        return file.read(size)

    file.seek(min(room.start, room.stop))
    records = []
    for _ in range(count):
        user, number, size, description = struct.unpack(layout, take(struct.calcsize(layout)))
        records.append(laspy.VLR(_text(user), number, _text(description), take(size)))
    return records


def _text(padded: bytes) -> str:
    return padded.partition(b"\0")[0].decode("ascii", "ignore")


def carried(
    records: Sequence[Any], point_format: Any, added: Mapping[str, np.dtype[Any]], changed: Collection[str | None]
) -> list[Any]:
    """The records for a copy that has the `added` fields, and new values in those `changed`."""
    kept = [record for record in records if record.user_id not in (COPC, LASZIP)]
    place = next((place for place, one in enumerate(kept) if (one.user_id, one.record_id) == _EXTRA_BYTES), None)
    described = place is not None and point_format.num_extra_bytes
    descriptors = bytearray(kept[place].record_data if place is not None and described else b"")
    starts = range(0, len(descriptors), _DESCRIPTOR_BYTES)
    for start in starts:
        if _text(bytes(descriptors[start + 4 : start + 36])) in changed:
            descriptors[start + 3] &= ~_HAS_MIN_AND_MAX
    if added:
        # Bytes that no descriptor claims need one, or the new fields would be looked for in their place.
        for unclaimed in list(point_format.extra_dimensions)[len(starts) :]:
            for first in range(0, unclaimed.num_elements, _MOST_UNCLAIMED):
                size = min(unclaimed.num_elements - first, _MOST_UNCLAIMED)
                descriptors += _descriptor(f"{unclaimed.name}{first or ''}", 0, size)
        descriptors += b"".join(_descriptor(name, _EXTRA_TYPES.index(kind.str[1:])) for name, kind in added.items())
    if descriptors and place is None:
        kept.append(laspy.VLR(*_EXTRA_BYTES, "Extra Bytes Record", bytes(descriptors)))
    elif descriptors and place is not None:
        kept[place] = laspy.VLR(*_EXTRA_BYTES, kept[place].description, bytes(descriptors))
    return kept


def _descriptor(name: str, kind: int, options: int = 0) -> bytes:
    return struct.pack("<2xBB32s", kind, options, name.encode()).ljust(_DESCRIPTOR_BYTES, b"\0")


def frame_of(records: Sequence[Any]) -> Frame:
    """From WKT if there is any, and from GeoTIFF keys. Heights are in the horizontal unit unless one says otherwise."""
    keys = {
        key.id: key.value_offset
        for record in records
        if isinstance(record, known.GeoKeyDirectoryVlr)
        for key in record.geo_keys
        if not key.tiff_tag_location
    }
    texts = [record.string for record in records if isinstance(record, known.WktCoordinateSystemVlr)]
    written = _crs(texts[0]) if texts else None
    geographic = keys.get(_MODEL_TYPE, None if keys.keys() & {_PROJECTED_CRS, _LINEAR_UNIT} else _GEOGRAPHIC_MODEL)
    keyed_degrees = geographic == _GEOGRAPHIC_MODEL and bool(keys.keys() & {_MODEL_TYPE, _GEOGRAPHIC_CRS})
    crs = written or _crs(keys.get(_PROJECTED_CRS))
    if crs.is_geographic if crs else keyed_degrees:
        return Frame(degrees=True, asprs=True)

    axes = [axis.unit_conversion_factor for axis in crs.axis_info] if crs else []
    keyed_unit = _UNIT_METRES.get(keys.get(_LINEAR_UNIT, 0))
    across = axes[0] if axes and (written or not keyed_unit) else keyed_unit
    if across is None:
        return Frame(asprs=True)
    heights = _crs(keys.get(_VERTICAL_CRS))
    keyed_up = _UNIT_METRES.get(keys.get(_VERTICAL_UNIT, 0)) or (
        heights and heights.axis_info[0].unit_conversion_factor
    )
    up = axes[2] if len(axes) > 2 else keyed_up or across
    name = (crs.sub_crs_list or [crs])[0].name if crs else str(sorted(keys.items()))
    return Frame(name, (across, up), asprs=True)


def _crs(description: str | int | None) -> Any:
    """From WKT or an EPSG code; None if it is neither."""
    if not description:
        return None
    import pyproj

    try:
        return pyproj.CRS.from_user_input(description)
    except pyproj.exceptions.CRSError:
        return None
