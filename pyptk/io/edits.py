"""What the formats share in reading by chunks and writing back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyptk import _core
from pyptk.cloud import PointCloud
from pyptk.errors import DataError
from pyptk.io.columns import field_names, plain_name

CHUNK_POINTS = 1 << 20

Values = Mapping[str, NDArray[Any]]
NewValues = Callable[[PointCloud], Values]
Write = Callable[[NewValues, Path], None]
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


def edited_rows(
    text: bytes,
    separator: str,
    columns: Mapping[str, int | None],
    values: Values,
    decimal: str = ".",
    others: Sequence[int] = (),
) -> bytes:
    """Lines of text with some cells replaced, or appended where the column is None. All other bytes stay.

    others: which of the lines that are not empty are no rows.
    """
    changes = []
    for name, column in columns.items():
        distinct = np.unique(values[name])
        form = "{:.4g}" if distinct.dtype.kind == "f" else "{}"
        cells = [form.format(value).replace(".", decimal) for value in distinct.tolist()]
        quoted = [f'"{cell}"' if separator in cell else cell for cell in cells]
        changes.append((-1 if column is None else column, quoted, np.searchsorted(distinct, values[name])))
    try:
        return _core.edit_rows(text, separator, len(changes[0][2]), changes, others)
    except ValueError as error:
        raise DataError(f"It cannot be written back: {error}. Is there a line break inside a row?") from None
