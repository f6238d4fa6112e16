"""Delimited text, with or without a header: xyz, pts, csv and their kin."""

import codecs
import contextlib
import csv
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow
import pyarrow.csv
from numpy.typing import NDArray

from pyptk.cloud import COLOR_FIELDS, PointCloud
from pyptk.errors import DataError, first_line
from pyptk.io import columns, edits
from pyptk.io.assembly import assembled
from pyptk.io.text_layout import BLANKS, COMMENT, Layout, detect, is_number, split

_HEAD_BYTES = 1 << 15
_BLOCK_BYTES = 1 << 25
_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL"]
_PTS_HEADINGS = {4: ["x", "y", "z", "intensity"], 7: ["x", "y", "z", "intensity", *COLOR_FIELDS]}
_COMMENT = re.compile(COMMENT.encode())


class _Block(NamedTuple):
    """start, end: in the file. table: the numeric columns. is_plain: whether all but its empty lines are rows."""

    start: int
    end: int
    table: pyarrow.Table
    is_plain: bool


class _Table:
    """A file's layout, and its rows a block at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).splitlines(keepends=True)
            if file.read(1):
                head.pop()
        self._head, lines = head, _decoded(head)
        self.layout = layout = detect(lines)
        self.preamble = head[: layout.first_row] or [codecs.BOM_UTF8] * head[0].startswith(codecs.BOM_UTF8)
        self._start = sum(map(len, self.preamble))

        headings = layout.headings
        if not headings and path.suffix.lower() == ".pts" and layout.first_row and lines[0].strip().isdecimal():
            headings = _PTS_HEADINGS.get(layout.width) if len(layout.numeric) == layout.width else None
        if not headings and path.suffix.lower() == ".xyzrgb" and len(layout.numeric) == layout.width == 6:
            headings = [*"xyz", *COLOR_FIELDS]
        if headings:
            self.headings = {column: headings[column] for column in layout.numeric if headings[column]}
        else:
            # pandas writes its index under an empty heading, and numbers the other columns.
            indexed = bool(layout.first_row) and split(lines[layout.first_row - 1], layout.separator)[:2] == ["", "0"]
            sample = self._parse(self._start, sum(map(len, head))).table
            names = columns.guessed_names(np.column_stack([column.to_numpy() for column in sample.columns[indexed:]]))
            self.headings = dict(zip(layout.numeric[indexed:], names, strict=True))

    def blocks(self) -> Iterator[_Block]:
        start, size = self._start, self._path.stat().st_size
        with self._path.open("rb") as file:
            while start < size:
                end = min(file.seek(start + _BLOCK_BYTES) + len(file.readline()), size)
                yield self._parse(start, end)
                start = end

    def text(self, start: int, end: int) -> bytes:
        with self._path.open("rb") as file:
            file.seek(start)
            return file.read(end - start)

    def cloud(self, *tables: pyarrow.Table) -> PointCloud:
        def convert(table: pyarrow.Table) -> dict[str, NDArray[np.float64]]:
            return columns.named(
                list(self.headings.values()), [table[str(column)].to_numpy() for column in self.headings]
            )

        return assembled(tables, sum(map(len, tables)), convert)

    def check_widening(self, preamble: list[bytes], columns: int) -> None:
        """Above wider rows, a title could pass for a point or for the header, and the copy would be misread."""
        layout = self.layout
        more = f"{layout.separator}0".encode() * columns
        rows = [line.rstrip(b" \r\n") + more for line in self._head[layout.first_row :] if self.is_row(line)]
        with contextlib.suppress(DataError):
            wider = detect(_decoded([*preamble, *rows]))
            if (wider.first_row, bool(wider.headings)) == (layout.first_row, bool(layout.headings)):
                return
        raise DataError("With a new column, a line above the points would be misread. Delete it, or add a header.")

    def is_row(self, line: bytes) -> bool:
        return bool(line.strip(b' \t\r\n\x1a"' + self.layout.separator.encode())) and not _COMMENT.match(line)

    def _parse(self, start: int, end: int) -> _Block:
        """Most files parse as they are, and only the others pay for tidying."""
        # Mapped anew each time, so that pages already read do not stay resident.
        with contextlib.suppress(pyarrow.ArrowInvalid), pyarrow.memory_map(os.fsencode(self._path)) as mapped:
            mapped.seek(start)
            table = self._arrow(mapped.read_buffer(end - start))
            if not (all(column.null_count for column in table.columns) or self.layout.numeric[0]):
                return _Block(start, end, table, is_plain=True)
        rows = filter(self.is_row, self.text(start, end).splitlines())
        tidy = b"\n".join((b" ".join(row.split()) for row in rows) if self.layout.separator == BLANKS else rows)
        try:
            return _Block(start, end, self._arrow(pyarrow.py_buffer(tidy + b"\n")), is_plain=False)
        except pyarrow.ArrowInvalid as error:
            raise DataError(self._first_fault(start, end) or f"{first_line(error)}.") from None

    def _arrow(self, block: pyarrow.Buffer) -> pyarrow.Table:
        names = [str(column) for column in range(self.layout.width)]
        wanted = [names[column] for column in self.layout.numeric]
        return pyarrow.csv.read_csv(
            block,
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=self.layout.separator),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pyarrow.float64()),
                include_columns=wanted,
                decimal_point=self.layout.decimal,
                null_values=_MISSING,
            ),
        )

    def _first_fault(self, start: int, end: int) -> str | None:
        layout: Layout = self.layout
        earlier = (self.text(at, min(at + _BLOCK_BYTES, start)) for at in range(self._start, start, _BLOCK_BYTES))
        lines_before = layout.first_row + sum(piece.count(b"\n") for piece in earlier)
        other_decimal = "." if layout.decimal == "," else ","
        for number, raw in enumerate(self.text(start, end).splitlines(), start=lines_before + 1):
            line = raw.decode(errors="replace")
            try:
                cells = split(line, layout.separator)
            except csv.Error:
                return f"Line {number} is far too long for one point."
            if cells and len(cells) != layout.width:
                return f"Line {number} has {len(cells)} values where the others have {layout.width}: {line[:60]!r}."
            for cell in (cells[column] for column in layout.numeric if cells):
                if cell not in _MISSING and (not is_number(cell) or other_decimal in cell):
                    return f"Line {number}: {cell[:40]!r} is not a number with '{layout.decimal}' as its decimal mark."
        return None


def _decoded(lines: list[bytes]) -> list[str]:
    return [line.decode("utf-8-sig", "replace") for line in lines]


def _last_numbered_column(line: bytes, layout: Layout) -> int:
    """Of a header that only numbers the columns, as pandas writes; 0 for any other line."""
    cells = split(_decoded([line])[0], layout.separator)
    numbers = list(filter(None, cells))
    return len(numbers) - 1 if len(cells) == layout.width and numbers == list(map(str, range(len(numbers)))) else 0


def chunks(path: Path, fields: Collection[str] | None) -> Iterator[PointCloud]:
    table = _Table(path)
    return (table.cloud(block.table) for block in table.blocks())


def read(path: Path) -> PointCloud:
    table = _Table(path)
    return table.cloud(*(block.table for block in table.blocks()))


def writer(path: Path, suffix: str, edit: edits.Edit) -> edits.WriteTo:
    table = _Table(path)
    layout, preamble = table.layout, table.preamble.copy()
    # A column that is still empty has a heading, but no numbers.
    places = {heading: place for place, heading in (dict(enumerate(layout.headings or ())) | table.headings).items()}
    targets = {name: places[heading] if heading else None for name, heading in edit.targets(list(places)).items()}
    added = {name: np.array([name]) for name, place in targets.items() if place is None}
    if layout.headings and added:
        line = layout.heading_line
        preamble[line] = edits.edited_rows(preamble[line], layout.separator, dict.fromkeys(added), added)
    elif added and layout.first_row and (last := _last_numbered_column(preamble[-1], layout)):
        numbers = {name: np.array([last + step]) for step, name in enumerate(added, start=1)}
        preamble[-1] = edits.edited_rows(preamble[-1], layout.separator, dict.fromkeys(added), numbers)
    if layout.first_row and added:
        table.check_widening(preamble, len(added))

    def write(target: BinaryIO, new_values: edits.NewValues) -> None:
        target.writelines(preamble)
        for block in table.blocks():
            text, values = table.text(block.start, block.end), new_values(table.cloud(block.table))
            lines = () if block.is_plain else filter(None, text.splitlines())
            others = [number for number, line in enumerate(lines) if not table.is_row(line)]
            target.write(edits.edited_rows(text, layout.separator, targets, values, layout.decimal, others))

    return write
