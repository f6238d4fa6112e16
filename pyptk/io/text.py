"""Delimited text, with or without a header: xyz, pts, csv and their kin."""

import codecs
import csv
import re
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.csv
from numpy.typing import NDArray

from pyptk.cloud import COLOR_FIELDS, PointCloud
from pyptk.errors import DataError, first_line
from pyptk.io import columns
from pyptk.io.text_layout import BLANKS, COMMENT, Layout, detect, is_number, split

_HEAD_BYTES = 1 << 15
_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL"]
_PTS_HEADINGS = {4: ["x", "y", "z", "intensity"], 7: ["x", "y", "z", "intensity", *COLOR_FIELDS]}


def read(path: Path) -> PointCloud:
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    head = data[:_HEAD_BYTES].splitlines(keepends=True)
    if len(data) > _HEAD_BYTES:
        head.pop()
    lines = [line.decode(errors="replace") for line in head]
    layout = detect(lines)
    values = _parse(memoryview(data)[sum(map(len, head[: layout.first_row])) :], layout)

    headings = layout.headings
    declared = lines[0].strip() if layout.first_row else ""
    if path.suffix.lower() == ".pts" and declared.isdecimal():
        headings = headings or (_PTS_HEADINGS.get(layout.width) if len(values) == layout.width else None)
    if headings is None:
        # pandas writes its index under an empty heading, and numbers the other columns.
        indexed = layout.first_row and split(lines[layout.first_row - 1], layout.separator)[:2] == ["", "0"]
        return columns.from_unnamed(np.column_stack(values[1:] if indexed else values))
    named = [
        (headings[column], array) for column, array in zip(layout.numeric, values, strict=True) if headings[column]
    ]
    return columns.from_named([heading for heading, _ in named], [array for _, array in named])


def _parse(body: memoryview, layout: Layout) -> list[NDArray[np.float64]]:
    """The numeric columns. Most files parse as they are, and only the others pay for tidying."""
    try:
        table = _table(body, layout)
    except pyarrow.ArrowInvalid:
        try:
            table = _table(_tidied(bytes(body), layout), layout)
        except pyarrow.ArrowInvalid as error:
            raise DataError(_first_fault(bytes(body), layout) or f"{first_line(error)}.") from None
    values = [column.to_numpy() for column in table.columns]
    if all(column.null_count for column in table.columns):
        filled = np.any([column.is_valid().to_numpy() for column in table.columns], axis=0)
        values = [array[filled] for array in values]
    return [np.require(array, requirements="W") for array in values]


def _table(body: bytes | memoryview, layout: Layout) -> pyarrow.Table:
    names = [str(column) for column in range(layout.width)]
    wanted = [names[column] for column in layout.numeric]
    return pyarrow.csv.read_csv(
        pyarrow.py_buffer(body),
        pyarrow.csv.ReadOptions(column_names=names),
        pyarrow.csv.ParseOptions(delimiter=layout.separator),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(wanted, pyarrow.float64()),
            include_columns=wanted,
            decimal_point=layout.decimal,
            null_values=_MISSING,
        ),
    )


def _tidied(body: bytes, layout: Layout) -> bytes:
    """Without comments, empty rows and padding."""
    comment = re.compile(COMMENT.encode())
    filler = b' \t\x1a"' + layout.separator.encode()
    lines = [line for line in body.splitlines() if line.strip(filler) and not comment.match(line)]
    return b"\n".join([b" ".join(line.split()) for line in lines] if layout.separator == BLANKS else lines)


def _first_fault(body: bytes, layout: Layout) -> str | None:
    other_decimal = "." if layout.decimal == "," else ","
    for number, raw in enumerate(body.splitlines(), start=layout.first_row + 1):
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
