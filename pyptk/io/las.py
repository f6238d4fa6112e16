"""LAS and LAZ, of any version and point format, through laspy. COPC is read like any LAZ."""

import copy
import io
import logging
import struct
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import lazrs
import numpy as np

from pyptk.cloud import LABEL_FIELD, PointCloud
from pyptk.errors import DataError, first_line
from pyptk.io import columns, edits, las_records, las_sizes
from pyptk.io.assembly import assembled

log = logging.getLogger(__name__)

_UPGRADES = {0: 6, 1: 6, 2: 7, 3: 7, 4: 9, 5: 10}
"""The LAS 1.4 point format that holds all the fields of each older one."""
_SCAN_ANGLE_STEP = 0.006
_DAMAGE = (laspy.LaspyException, lazrs.LazrsError, ValueError, struct.error, MemoryError, ArithmeticError)
_READ_AT_ONCE = 3_200_000
"""64 of LAZ's usual chunks, since threads idle at the end of each read."""


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        las_sizes.check(path)
        with laspy.open(path) as reader:
            _check_extra_fields(reader.header.point_format)
            yield reader
    except DataError:
        raise
    except BaseException as error:
        # Damaged coding can make lazrs panic, with a class that cannot be imported and is no Exception.
        if isinstance(error, _DAMAGE) or type(error).__name__ == "PanicException":
            raise DataError(f"Not a whole LAS or LAZ file ({first_line(error)}).") from error
        raise


def _check_extra_fields(point_format: Any) -> None:
    _names(point_format)  # Fails on some damaged descriptions.
    for field in point_format.extra_dimensions:
        if not field.name or (field.is_scaled and not np.isfinite([field.scales, field.offsets]).all()):
            raise DataError("Not a whole LAS or LAZ file: an extra field lacks a name or a finite scale.")


def _pieces(path: Path, size: int | None = None) -> Iterator[Any]:
    """Each overwrites the last: laspy would spend a tenth of LAZ's time clearing new buffers, on one core."""
    with _opened(path) as reader:
        header, size = reader.header, size or edits.CHUNK_POINTS
        count, codec = header.point_count, getattr(reader.point_source, "decompressor", None)
        room = np.zeros(min(size, count), header.point_format.dtype())
        for first in range(0, max(count, 1), size):
            records = room[: count - first]
            if codec:
                codec.decompress_many(records.view(np.uint8))
                yield laspy.ScaleAwarePointRecord(records, header.point_format, header.scales, header.offsets)
            elif len(points := reader.read_points(size)) == len(records):
                yield points
            else:
                raise DataError(f"It declares {count:,} points, but ends after {first + len(points):,}.")


def _names(point_format: Any) -> dict[str, str]:
    """laspy's name of each scalar field, by ours. Of two with one name, the standard field wins."""
    headings = [one.name for one in point_format.dimensions if one.num_elements == 1][3:]
    names = zip(columns.field_names([*"xyz", *headings])[3:], headings, strict=True)
    return dict(reversed(dict(reversed(list(names))).items()))


def _cloud(pieces: Iterable[Any], count: int, point_format: Any, wanted: Collection[str] | None) -> PointCloud:
    names = {name: heading for name, heading in _names(point_format).items() if wanted is None or name in wanted}
    names |= {axis: axis for axis in "xyz"}
    return assembled(
        pieces, count, lambda points: {name: np.asarray(points[heading]) for name, heading in names.items()}
    )


def read(path: Path) -> PointCloud:
    with _opened(path) as reader:
        header = reader.header
    return _cloud(_pieces(path, _READ_AT_ONCE), header.point_count, header.point_format, None)


def chunks(path: Path, fields: Collection[str] | None) -> Iterator[PointCloud]:
    return (_cloud([points], len(points), points.point_format, fields) for points in _pieces(path))


def frame(path: Path) -> edits.Frame:
    with _opened(path) as reader:
        return las_records.frame_of([*reader.header.vlrs, *(reader.header.evlrs or ())])


def writer(path: Path, suffix: str, edit: edits.Edit) -> edits.WriteTo:
    with _opened(path) as reader:
        records, extended = las_records.raw_records(path)
        header, targets = _edited_header(path, reader.header, records, edit)
        laspy.LasWriter(io.BytesIO(), header, False, encoding_errors="ignore")  # Fails now, if it would later.

    def write(target: BinaryIO, new_values: edits.NewValues) -> None:
        try:
            with laspy.LasWriter(target, header, suffix == ".laz", closefd=False, encoding_errors="ignore") as output:
                for points in _pieces(path):
                    values = new_values(_cloud([points], len(points), points.point_format, None))
                    edited = _converted(points, header)
                    for name, heading in targets.items():
                        edited[heading or name] = values[name]
                    output.write_points(edited)
                if kept := [record for record in extended if record.user_id != las_records.COPC]:
                    output.write_evlrs(laspy.vlrs.vlrlist.VLRList(kept))
        except (lazrs.LazrsError, laspy.LaspyException):
            target.write(bytes(1 << 20))  # lazrs hides why a write failed, and this raises it: a full disk, say.
            raise

    return write


def _edited_header(
    path: Path, original: Any, records: list[Any], edit: edits.Edit
) -> tuple[Any, dict[str, str | None]]:
    """The copy's header, and `Edit.targets`."""
    if original.global_encoding.waveform_data_packets_internal and original.point_format.has_waveform_packet:
        raise DataError("It holds waveforms, which cannot be carried over. Move them to a .wdp file first.")
    header = copy.deepcopy(original)
    if header.version.minor == 0:
        log.warning("%s is LAS 1.0, and is written as LAS 1.1.", path)
        header.version = laspy.header.Version(1, 1)
    if any(record.user_id == las_records.COPC for record in records):
        log.warning("%s is COPC, and is written without that index.", path)

    targets = edit.targets(list(_names(header.point_format).values()))
    for name, heading in targets.items():
        if heading:
            _make_room(header, edit, name, heading)
    if header.point_format.id != original.point_format.id and original.vlrs.get("GeoKeyDirectoryVlr"):
        log.warning("%s keeps its CRS as GeoTIFF keys. Some programs want WKT in the new point format.", path)
    added = [name for name, heading in targets.items() if not heading]
    header.add_extra_dims([laspy.ExtraBytesParams(name, edit.fields[name].dtype) for name in added])
    # In place: assigning the list would have laspy rewrite the record of the extra bytes.
    header.vlrs[:] = las_records.carried(
        records, original.point_format, {name: edit.fields[name].dtype for name in added}, set(targets.values())
    )
    return header, targets


def _make_room(header: Any, edit: edits.Edit, name: str, heading: str) -> None:
    """Refuse values that the field would wrap, or move to a point format in which it does not."""
    dimension, highest = header.point_format.dimension_by_name(heading), edit.fields[name].max()
    if heading == LABEL_FIELD and highest > dimension.max and header.point_format.id in _UPGRADES and highest < 256:
        if not edit.upgrade:
            raise DataError(
                f"Its point format {header.point_format.id} holds classes up to {dimension.max}, and the model gives "
                f"{highest}. Add --upgrade to write LAS 1.4, or write to another field with --field NAME."
            )
        upgraded = laspy.PointFormat(_UPGRADES[header.point_format.id])
        upgraded.dimensions.extend(header.point_format.extra_dimensions)
        header.set_version_and_point_format(laspy.header.Version(1, 4), upgraded)
    elif dimension.is_scaled or highest > dimension.max:
        raise DataError(f"Its field '{heading}' cannot hold {highest} exactly. Use --field NAME.")
    else:
        edit.check_fits(name, dimension.dtype or np.uint8)


def _converted(points: Any, header: Any) -> Any:
    if points.point_format == header.point_format:
        return points
    converted = laspy.ScaleAwarePointRecord.zeros(len(points), header=header)
    if points.point_format.id == header.point_format.id:
        converted.array[list(points.array.dtype.names)] = points.array
        return converted
    for name in set(points.point_format.standard_dimension_names) & set(header.point_format.dimension_names):
        converted[name] = np.asarray(points[name])
    for name in points.point_format.extra_dimension_names:
        converted.array[name] = points.array[name]
    converted["scan_angle"] = np.round(points["scan_angle_rank"] / _SCAN_ANGLE_STEP)
    return converted
