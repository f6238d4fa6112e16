"""Delimited text, with or without a header: xyz, pts, csv and their kin."""

import codecs
import csv
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow
import pyarrow.csv
from numpy.typing import NDArray

from pyptk.cloud import COLOR_FIELDS, PointCloud
from pyptk.errors import DataError, first_line
from pyptk.io import columns, edits
from pyptk.io.text_layout import BLANKS, COMMENT, Layout, detect, is_number, split

_HEAD_BYTES = 1 << 15
_BLOCK_BYTES = 1 << 25
_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL"]
_PTS_HEADINGS = {4: ["x", "y", "z", "intensity"], 7: ["x", "y", "z", "intensity", *COLOR_FIELDS]}
_COMMENT = re.compile(COMMENT.encode())


class _Table:
    """A file's layout, and its rows a block at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).splitlines(keepends=True)
            if file.read(1):
                head.pop()
        lines = [line.removeprefix(codecs.BOM_UTF8).decode(errors="replace") for line in head]
        self.layout = layout = detect(lines)
        self.preamble = head[: layout.first_row] or [codecs.BOM_UTF8] * head[0].startswith(codecs.BOM_UTF8)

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
            sample = self._parse(b"".join(head)[len(b"".join(self.preamble)) :], layout.first_row)
            names = columns.guessed_names(np.column_stack(list(sample.values())[indexed:]))
            self.headings = dict(zip(layout.numeric[indexed:], names, strict=True))

    def blocks(self) -> Iterator[tuple[bytes, PointCloud]]:
        lines_before = self.layout.first_row
        with self._path.open("rb") as file:
            file.seek(len(b"".join(self.preamble)))
            while block := file.read(_BLOCK_BYTES) + file.readline():
                values = self._parse(block, lines_before)
                yield (
                    block,
                    columns.from_named(list(self.headings.values()), [values[column] for column in self.headings]),
                )
                lines_before += block.count(b"\n") if file.peek(1) else 0

    def is_row(self, line: bytes) -> bool:
        return bool(line.strip(b' \t\r\n\x1a"' + self.layout.separator.encode())) and not _COMMENT.match(line)

    def _parse(self, block: bytes, lines_before: int) -> dict[int, NDArray[np.float64]]:
        """The numeric columns. Most files parse as they are, and only the others pay for tidying."""
        try:
            table = self._arrow(block)
            may_hide_other_lines = all(column.null_count for column in table.columns) or self.layout.numeric[0]
        except pyarrow.ArrowInvalid:
            may_hide_other_lines = True
        if may_hide_other_lines:
            rows = filter(self.is_row, block.splitlines())
            tidy = b"\n".join((b" ".join(row.split()) for row in rows) if self.layout.separator == BLANKS else rows)
            try:
                table = self._arrow(tidy + b"\n")
            except pyarrow.ArrowInvalid as error:
                raise DataError(self._first_fault(block, lines_before) or f"{first_line(error)}.") from None
        arrays = (np.require(column.to_numpy(), requirements="W") for column in table.columns)
        return dict(zip(self.layout.numeric, arrays, strict=True))

    def _arrow(self, block: bytes) -> pyarrow.Table:
        names = [str(column) for column in range(self.layout.width)]
        wanted = [names[column] for column in self.layout.numeric]
        return pyarrow.csv.read_csv(
            pyarrow.py_buffer(block),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=self.layout.separator),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pyarrow.float64()),
                include_columns=wanted,
                decimal_point=self.layout.decimal,
                null_values=_MISSING,
            ),
        )

    def _first_fault(self, block: bytes, lines_before: int) -> str | None:
        layout: Layout = self.layout
        other_decimal = "." if layout.decimal == "," else ","
        for number, raw in enumerate(block.splitlines(), start=lines_before + 1):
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


def chunks(path: Path, fields: Collection[str] | None) -> Iterator[PointCloud]:
    return (cloud for _, cloud in _Table(path).blocks())


def writer(path: Path, suffix: str, edit: edits.Edit) -> edits.WriteTo:
    table = _Table(path)
    layout, preamble = table.layout, table.preamble.copy()
    # A column that is still empty has a heading, but no numbers.
    places = {heading: place for place, heading in (dict(enumerate(layout.headings or ())) | table.headings).items()}
    targets = {name: places[heading] if heading else None for name, heading in edit.targets(list(places)).items()}
    added = {name: np.array([name]) for name, place in targets.items() if place is None}
    if layout.headings and added:
        line = layout.heading_line
        preamble[line : line + 1] = edits.edited_lines([preamble[line]], layout.separator, dict.fromkeys(added), added)

    def write(target: BinaryIO, new_values: edits.NewValues) -> None:
        target.writelines(preamble)
        for block, cloud in table.blocks():
            lines = block.splitlines(keepends=True)
            is_row = list(map(table.is_row, lines))
            rows = [line for line, wanted in zip(lines, is_row, strict=True) if wanted]
            edited = edits.edited_lines(rows, layout.separator, targets, new_values(cloud), layout.decimal)
            target.writelines(next(edited) if wanted else line for line, wanted in zip(lines, is_row, strict=True))

    return write
