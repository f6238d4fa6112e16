"""PLY, as text or in either byte order. Vertices stream; whatever else the file holds is carried over."""

import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pyptk.cloud import Mesh, PointCloud
from pyptk.errors import DataError
from pyptk.io import columns, edits, rows
from pyptk.io.assembly import assembled
from pyptk.io.records import Records, filled_lines, header_lines, line_ending

_BYTE_ORDERS = {"ascii": "<", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
_SIZED_TYPES = {np.dtype(code).name: code for code in (*_TYPES.values(), "i8", "u8", "f2")}


@dataclass
class _Element:
    """properties: each one's type, and before it for a list the type of its length. last_line: in the header."""

    name: str
    count: int
    last_line: int
    properties: dict[str, list[np.dtype[Any]]] = field(default_factory=dict)


class _Reader:
    """Reads the header, and then moves through the elements in order."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.lines = header_lines(file, b"end_header")
        self._elements: list[_Element] = []
        self.encoding = ""
        for number, line in enumerate(self.lines):
            try:
                self._declare(number, *line.decode(errors="replace").split())
            except (ValueError, TypeError, LookupError):
                raise DataError(f"Line {number + 1} of the header makes no sense: {line[:60]!r}.") from None
        self._line = len(self.lines) + 1

    def _declare(self, number: int, keyword: str = "", *words: str) -> None:
        if keyword == "format":
            self.encoding, self.byte_order = words[0], _BYTE_ORDERS[words[0]]
        elif keyword == "element":
            if not words[1].isdecimal():
                raise ValueError
            self._elements.append(_Element(words[0], int(words[1]), number))
        elif keyword == "property":
            kinds = [np.dtype(_TYPES.get(kind) or _SIZED_TYPES[kind]) for kind in words[words[0] == "list" : -1]]
            if not self.encoding or not kinds:
                raise ValueError
            self._elements[-1].properties[words[-1]] = [kind.newbyteorder(self.byte_order) for kind in kinds]  # type: ignore[arg-type]
            self._elements[-1].last_line = number

    def count(self, name: str) -> int:
        return sum(element.count for element in self._elements if element.name == name)

    def vertices(self) -> tuple[_Element, Records]:
        element = self._advance_to("vertex")
        if not element.properties or any(len(kinds) > 1 for kinds in element.properties.values()):
            raise DataError("Its vertices must have only plain properties, not lists.")
        dtype = np.dtype([(name, kinds[0]) for name, kinds in element.properties.items()])
        return element, Records(dtype, element.count, self._line - element.count if self.encoding == "ascii" else None)

    def faces(self, vertex_count: int) -> NDArray[np.int64]:
        element = self._advance_to("face")
        place = next((place for place, kinds in enumerate(element.properties.values()) if len(kinds) > 1), None)
        if place is None:
            raise DataError("Its faces have no list of vertices.")
        if self.encoding != "ascii" and list(element.properties.values())[place][1].kind == "f":
            raise DataError("Its faces must list their vertices as whole numbers.")
        if self.encoding != "ascii":
            return np.concatenate([rows.fans(run[f"f{place}"]) for run in self._runs(element)])
        lines = [line.decode("latin-1").split(None, place)[-1] for line in filled_lines(self._file, element.count)]
        if len(lines) < element.count:
            raise DataError(f"It declares {element.count:,} faces, but ends after {len(lines):,}.")
        return rows.text_faces(lines, np.arange(self._line - element.count, self._line), vertex_count)

    def _advance_to(self, name: str) -> _Element:
        while self._elements:
            element = self._elements.pop(0)
            self._line += element.count
            if element.name == name:
                return element
            if self.encoding == "ascii":
                filled_lines(self._file, element.count)
            elif element.properties:
                list(self._runs(element))
        raise DataError(f"It has no '{name}' element where one is expected.")

    def _runs(self, element: _Element) -> Iterator[NDArray[Any]]:
        """A binary element, as structured arrays of successive records whose lists have the same lengths."""
        start, data, offset, left, reach = self._file.tell(), self._file.read(), 0, element.count, 16
        try:
            while left:
                layout: list[tuple[Any, ...]] = []
                for place, kinds in enumerate(element.properties.values()):
                    if len(kinds) == 1:
                        layout.append((f"f{place}", kinds[0]))
                        continue
                    length = int(np.frombuffer(data, kinds[0], 1, offset + np.dtype(layout).itemsize)[0])
                    layout += [(f"length{place}", kinds[0]), (f"f{place}", kinds[1], (length,))]
                dtype = np.dtype(layout)
                run = np.frombuffer(
                    data, dtype, max(min(left, reach, (len(data) - offset) // dtype.itemsize), 1), offset
                )
                for name in (name for name, *_ in layout if name.startswith("length")):
                    run = run[: np.argmax(run[name] != run[name][0]) or len(run)]
                yield run
                offset, left, reach = offset + run.nbytes, left - len(run), 4 * len(run)
        except ValueError:
            raise DataError(f"It ends in the middle of its '{element.name}' element.") from None
        self._file.seek(start + offset)


def read(path: Path) -> PointCloud:
    with path.open("rb") as file:
        reader = _Reader(file)
        _, records = reader.vertices()
        names, pieces = records.dtype.names or (), (piece for piece, _ in records.pieces(file))
        cloud = assembled(pieces, records.count, lambda part: columns.named(names, [part[name] for name in names]))
        return Mesh(cloud.positions, cloud.fields, faces=reader.faces(len(cloud))) if reader.count("face") else cloud


def has_faces(path: Path) -> bool:
    with path.open("rb") as file:
        return _Reader(file).count("face") > 0


def chunks(path: Path, fields: Collection[str] | None) -> Iterator[PointCloud]:
    with path.open("rb") as file:
        yield from (columns.from_array(piece) for piece, _ in _Reader(file).vertices()[1].pieces(file))


def write_points(path: Path, points: NDArray[Any]) -> None:
    """A new binary file of points (N, 3), as float32."""
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n{properties}end_header\n"
    path.write_bytes(header.encode() + points.astype("<f4").tobytes())


def writer(path: Path, suffix: str, edit: edits.Edit) -> edits.WriteTo:
    with path.open("rb") as file:
        reader = _Reader(file)
        header_end = file.tell()
        element, records = reader.vertices()
        start = file.tell()
    change = edits.StructuredEdit(records.dtype, edit, reader.byte_order)
    type_names = {code: name for name, code in _TYPES.items()}
    added = [f"property {type_names[kind.str[1:]]} {name}".encode() for name, kind in change.added.items()]
    header = reader.lines.copy()
    header[element.last_line] += b"".join(line + line_ending(header[element.last_line]) for line in added)

    def write(target: BinaryIO, new_values: edits.NewValues) -> None:
        with path.open("rb") as source:
            source.seek(header_end)
            target.writelines([*header, source.read(start - header_end)])
            records.copy(source, target, change, columns.from_array, new_values)
            shutil.copyfileobj(source, target)

    return write
