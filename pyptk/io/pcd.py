"""The Point Cloud Library's PCD, in its three encodings. A compressed file is one block, and so is read whole."""

import io
import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import lzf
import numpy as np
from numpy.typing import NDArray

from pyptk.cloud import COLOR_FIELDS, PointCloud
from pyptk.errors import DataError
from pyptk.io import columns, edits
from pyptk.io.records import Records, header_lines, line_ending

_PADDING = "_"
_TYPES = {code: f"<{code}" for code in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")}
_LARGEST_POINT = 1 << 16
_USUAL = {"SIZE": "4", "TYPE": "F", "COUNT": "1"}
"""For each field, in an old header that lacks the line."""
_DESCRIBING = (b"FIELDS", b"COLUMNS", b"SIZE", b"TYPE")
_MOST_LZF_GAIN = 100
"""LZF turns at most 264 bytes into 3."""


@dataclass(frozen=True)
class _Header:
    lines: list[bytes]
    records: Records
    compressed: bool


def _read_header(file: BinaryIO) -> _Header:
    lines = header_lines(file, b"DATA")
    entries = {
        _keyword(line).decode(errors="replace"): [word.decode(errors="replace") for word in line.split()[1:]]
        for line in lines
    }
    try:
        names = entries.get("FIELDS") or entries["COLUMNS"]
        sizes, kinds, counts = (entries.get(key, [usual] * len(names)) for key, usual in _USUAL.items())
        dtype = np.dtype(
            [
                (
                    f"{name}{place}" if name == _PADDING else name,
                    _TYPES[kind.lower() + size],
                    (int(count),) if count != "1" else (),
                )
                for place, (name, size, kind, count) in enumerate(zip(names, sizes, kinds, counts, strict=True))
            ]
        )
        count = (
            int(entries["POINTS"][0]) if "POINTS" in entries else int(entries["WIDTH"][0]) * int(entries["HEIGHT"][0])
        )
        encoding = entries["DATA"][0].lower()
        if (
            count < 0
            or not 0 < dtype.itemsize <= _LARGEST_POINT
            or encoding not in ("ascii", "binary", "binary_compressed")
        ):
            raise ValueError
    except (LookupError, ValueError, TypeError):
        raise DataError("Its header's FIELDS, SIZE, TYPE, COUNT, POINTS and DATA do not fit together.") from None
    records = Records(dtype, count, len(lines) + 1 if encoding == "ascii" else None)
    return _Header(lines, records, encoding == "binary_compressed")


def _body(file: BinaryIO, header: _Header) -> BinaryIO:
    """The records one after another. Compressed, they are stored field by field."""
    dtype, count = header.records.dtype, header.records.count
    if not (header.compressed and count):
        return file
    try:
        packed, size = struct.unpack("<II", file.read(8))
        block = file.read()[:packed]
        fits = size == count * dtype.itemsize and size <= _MOST_LZF_GAIN * len(block)
        data = lzf.decompress(block, size) if fits else None
    except (struct.error, ValueError):
        data = None
    if data is None or len(data) != count * dtype.itemsize:
        raise DataError("Its compressed data is damaged or cut short.")
    records = np.empty(count, dtype)
    for name, (kind, offset, *_) in (dtype.fields or {}).items():
        records[name] = np.frombuffer(data, kind, count, offset * count)
    return io.BytesIO(records.tobytes())


def _compressed(records: NDArray[Any]) -> bytes:
    data = b"".join(records[name].tobytes() for name in records.dtype.names or ())
    packed = lzf.compress(data, len(data) + len(data) // 16 + 64) if data else b""
    return struct.pack("<II", len(packed), len(data)) + packed


@np.errstate(over="ignore", invalid="ignore")  # Damaged numbers give some colour.
def _cloud(records: NDArray[Any]) -> PointCloud:
    headings = [name for name in columns.array_headings(records) if not name.startswith(_PADDING)]
    cloud = columns.from_array(records, headings)
    for name in cloud.fields.keys() & {"rgb", "rgba"}:
        packed = cloud.fields.pop(name)
        # Text gives the bits of a float field either as that float or as a whole number.
        if packed.dtype.kind == "f" and (packed.itemsize == 4 or ((packed != np.floor(packed)) | (packed < 0)).any()):
            packed = packed.astype(np.float32).view(np.uint32)
        cloud.fields |= {
            color: (packed.astype(np.int64) >> shift).astype(np.uint8)
            for color, shift in zip(COLOR_FIELDS, (16, 8, 0), strict=True)
        }
    return cloud


def chunks(path: Path, fields: Collection[str] | None) -> Iterator[PointCloud]:
    with path.open("rb") as file:
        header = _read_header(file)
        yield from (_cloud(piece) for piece, _ in header.records.pieces(_body(file, header)))


def _keyword(line: bytes) -> bytes:
    return b"".join(line.upper().split()[:1])


def writer(path: Path, suffix: str, edit: edits.Edit) -> edits.WriteTo:
    with path.open("rb") as file:
        header = _read_header(file)
    change = edits.StructuredEdit(header.records.dtype, edit)
    lines, fields = header.lines.copy(), len(header.records.dtype.names or ())
    for key, usual in _USUAL.items() if change.added else ():
        if key.encode() not in map(_keyword, lines):
            after = max(number for number, line in enumerate(lines) if _keyword(line) in _DESCRIBING)
            lines.insert(after + 1, " ".join([key, *[usual] * fields]).encode() + line_ending(lines[after]))
    for name, kind in change.added.items():
        words = {b"FIELDS": name, b"COLUMNS": name, b"SIZE": kind.itemsize, b"TYPE": kind.kind.upper(), b"COUNT": 1}
        for number, line in enumerate(lines):
            if word := words.get(_keyword(line)):
                lines[number] = line.rstrip() + f" {word}".encode() + line_ending(line)

    def write(target: BinaryIO, new_values: edits.NewValues) -> None:
        target.writelines(lines)
        plain = io.BytesIO()
        with path.open("rb") as source:
            body = _body(source, _read_header(source))
            header.records.copy(body, plain if header.compressed else target, change, _cloud, new_values)
        if header.compressed:
            target.write(_compressed(np.frombuffer(plain.getbuffer(), change.dtype)))

    return write
