"""Checking the sizes that a LAS file declares. laspy loops over them, and lazrs allocates them or aborts."""

import struct
from pathlib import Path
from typing import BinaryIO

import lazrs

from pyptk.errors import DataError
from pyptk.io import las_records

_COMPRESSED = 0x80
_LAYERS = {10: 9, 11: 1, 12: 2, 13: 1}
"""By LASzip's type of item. Extra bytes are one layer each, and the older types have none."""
_EXTRA_BYTES = 14
_LARGEST_CHUNK = 1 << 30
_ABSURD = 1e30


def check(path: Path) -> None:
    size = path.stat().st_size
    with path.open("rb") as file:
        header = file.read(375)
        if not header.startswith(b"LASF"):
            raise DataError("Not a LAS or LAZ file: it does not start with LASF. Is its extension right?")
        start, point_format, point_size, count = struct.unpack_from("<I4xBHI", header, 96)
        end, extended, count = struct.unpack_from("<QIQ", header, 235) if header[25] >= 4 else (0, 0, count)
        if not point_format & _COMPRESSED:
            held = max(min(end if extended and end >= start else size, size) - start, 0) // max(point_size, 1)
            if held < count:
                raise DataError(f"It declares {count:,} points, but ends after {held:,}.")
        scales_and_offsets = struct.unpack_from("<6d", header, 131)
        _require(start <= size and all(abs(number) < _ABSURD for number in scales_and_offsets), "header")
        records, _ = las_records.raw_records(path)
        for record in records if point_format & _COMPRESSED and count else ():
            if record.user_id == las_records.LASZIP:
                _check_chunks(file, size, start, point_size, count, record.record_data)


def _check_chunks(file: BinaryIO, size: int, start: int, point_size: int, count: int, description: bytes) -> None:
    coding = lazrs.LazVlr(description)
    items = list(struct.iter_unpack("<HH2x", description[34:]))
    _require(sum(length for _, length in items) == coding.item_size() == point_size, "header")
    if description[0] == 1:  # Not in chunks.
        return
    (table,) = _read(file, start, "<q")
    (table,) = _read(file, size - 8, "<q") if table <= start else (table,)
    _require(start < table <= size - 8 and _read(file, table, "<4xI")[0] <= size, "table of chunks")
    file.seek(start)
    layers = sum(length if kind == _EXTRA_BYTES else _LAYERS.get(kind, 0) for kind, length in items)
    place, chunks = start + 8, lazrs.read_chunk_table(file, coding)
    _require(sum(points for points, _ in chunks) >= count, "table of chunks")
    for points, length in chunks:
        _require(place + length <= table and points * point_size <= _LARGEST_CHUNK, "table of chunks")
        if layers and points:
            _require(sum(_read(file, place + point_size + 4, f"<{layers}I")) <= length, "compressed data")
        place += length


def _read(file: BinaryIO, place: int, layout: str) -> tuple[int, ...]:
    file.seek(place)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _require(holds: bool, part: str) -> None:
    if not holds:
        raise DataError(f"Not a whole LAS or LAZ file: its {part} is damaged, or it is cut short.")
