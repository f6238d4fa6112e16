"""What the formats share in reading by chunks and writing back."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyptk.cloud import PointCloud
from pyptk.errors import DataError
from pyptk.io.columns import field_names, plain_name

CHUNK_POINTS = 1 << 20

Values = Mapping[str, NDArray[Any]]
NewValues = Callable[[PointCloud], Values]
Write = Callable[[NewValues], None]
WriteTo = Callable[[BinaryIO, NewValues], None]


@dataclass(frozen=True)
class Frame:
    """metres: in one horizontal and one vertical unit, if known. asprs: whether class codes are those of LAS."""

    crs: str | None = None
    metres: tuple[float, float] | None = None
    degrees: bool = False
    asprs: bool = False


@dataclass(frozen=True)
class Edit:
    """fields: those to set, each with an array of its type that holds its extreme values.

    A field that the file lacks is added. upgrade: a LAS point format too old for the values may be replaced.
    """

    fields: Values
    upgrade: bool = False

    def targets(self, headings: Sequence[str]) -> dict[str, str | None]:
        """For each field, the file's own heading for it, if it has one."""
        own = {
            name: heading
            for names in (field_names(headings), map(plain_name, headings))
            for name, heading in zip(names, headings, strict=True)
        }
        return {name: name if name in headings else own.get(plain_name(name)) for name in self.fields}

    def check_fits(self, name: str, dtype: DTypeLike) -> None:
        values = self.fields[name]
        whole = values.dtype.kind != "f"
        if np.dtype(dtype).kind not in "fiu" or not (
            (values.astype(dtype) == values).all() if whole else np.dtype(dtype).kind == "f"
        ):
            what = f"the codes {values.min()} to {values.max()}" if whole else "fractions"
            raise DataError(f"Its field '{name}' is {np.dtype(dtype).name}, and cannot hold {what}. Use --field NAME.")


class StructuredEdit:
    """Sets fields in structured arrays of one dtype. New fields come last, after every byte of the old ones."""

    def __init__(self, dtype: np.dtype[Any], edit: Edit, byte_order: str = "<") -> None:
        targets = edit.targets([name for name in dtype.names or () if not dtype[name].shape])
        for name, heading in targets.items():
            if heading:
                edit.check_fits(name, dtype[heading])
        self.headings = {name: heading or name for name, heading in targets.items()}
        self.added = {name: edit.fields[name].dtype.newbyteorder(byte_order) for name in targets if not targets[name]}  # type: ignore[arg-type]
        self.dtype = np.dtype([*((name, dtype[name]) for name in dtype.names or ()), *self.added.items()])

    def apply(self, records: NDArray[Any], values: Values) -> NDArray[Any]:
        edited = np.empty(len(records), self.dtype)
        edited[list(records.dtype.names or ())] = records
        for name, heading in self.headings.items():
            edited[heading] = values[name]
        return edited


def edited_lines(
    lines: Sequence[bytes], separator: str, columns: Mapping[str, int | None], values: Values, decimal: str = "."
) -> Iterator[bytes]:
    """Rows of text with some cells replaced, or appended where the column is None. All other bytes stay."""
    cell = (
        rb'"[^"]*"|\S+' if separator == " " else rb'(?:^|(?<=[%b]))(?: *"[^"]*")*[^%b]*' % ((separator.encode(),) * 2)
    )
    cells, joint = re.compile(cell), separator.encode()
    form = {name: "{:.4g}" if values[name].dtype.kind == "f" else "{}" for name in columns}
    texts = [
        [form[name].format(value).replace(".", decimal).encode() for value in values[name].tolist()] for name in columns
    ]
    for line, *new in zip(lines, *texts, strict=True):
        row = line.rstrip(b"\r\n")
        ending = line[len(row) :]
        for column, text in zip(columns.values(), new, strict=True):
            if column is None:
                row += joint + (b'"%b"' % text if joint in text else text)
            else:
                start, end = list(cells.finditer(row))[column].span()
                row = row[:start] + (b'"%b"' % text if joint in text else text) + row[end:]
        yield row + ending
