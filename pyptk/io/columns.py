"""From a table's columns to a cloud: by name where they have names, otherwise by position."""

import re
from collections.abc import Container, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk.cloud import COLOR_FIELDS, LABEL_FIELD, NORMAL_FIELDS, PointCloud
from pyptk.errors import DataError, listed

UNIT_SUFFIX = re.compile(r"\s*(\([^)]*\)|\[[^\]]*\])")
MOST_UNNAMED_COLUMNS = 32
_SAMPLED_ROWS = 10_000

_SPELLINGS = {
    "x": "easting east pos_x position_x point_x x_coord x_m",
    "y": "northing north pos_y position_y point_y y_coord y_m",
    "z": "elevation elev altitude pos_z position_z point_z z_coord z_m",
    "red": "r diffuse_red",
    "green": "g diffuse_green",
    "blue": "b diffuse_blue",
    "nx": "normal_x",
    "ny": "normal_y",
    "nz": "normal_z",
    "intensity": "reflectance",
    "nir": "infrared",
    "return_number": "returnnumber",
    "number_of_returns": "numberofreturns",
    LABEL_FIELD: "class label",
}
_ALIASES = {alias: name for name, aliases in _SPELLINGS.items() for alias in aliases.split()}


def plain_name(heading: str) -> str:
    """'Return Number [n]' becomes 'return_number'."""
    return re.sub(r"[\s.-]+", "_", UNIT_SUFFIX.sub("", heading).strip().lower()).removeprefix("scalar_")


def field_names(headings: Iterable[str]) -> list[str]:
    """The usual name for each heading. An alias stays as it is if its usual name is taken."""
    names = [plain_name(heading) for heading in headings]
    for alias, usual in _ALIASES.items():
        if alias in names and usual not in names:
            names[names.index(alias)] = usual
    for stand_in in ("height", "h", "alt", "depth"):
        if "z" not in names and stand_in in names:
            names[names.index(stand_in)] = "z"
    return names


def find_field(names: Container[str], asked: str) -> str | None:
    """Which of a cloud's fields the user means. One of that very name wins over one that it is an alias of."""
    return next((name for name in (plain_name(asked), *field_names([asked])) if name in names), None)


def named(headings: Sequence[str], columns: Sequence[NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """By their usual names, of which x and y are two."""
    names = field_names(headings)
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise DataError(f"Several columns are called {listed(repeated)}. Rename all but one.")
    fields = dict(zip(names, columns, strict=True))
    if not {"x", "y"} <= fields.keys():
        raise DataError(f"No columns are called x and y, only {listed(headings, 8)}. Rename those of the positions.")
    return fields


@np.errstate(invalid="ignore")  # A signalling NaN is a NaN like any other.
def from_named(headings: Sequence[str], columns: Sequence[NDArray[Any]]) -> PointCloud:
    fields = named(headings, columns)
    for axis in (axis for axis in "xyz" if axis in fields and fields[axis].dtype.kind not in "fiu"):
        raise DataError(f"'{axis}' must hold real numbers, not {fields[axis].dtype}.")
    return PointCloud(np.column_stack([fields.pop(axis) for axis in "xyz" if axis in fields]), fields)


@np.errstate(invalid="ignore", over="ignore")
def guessed_names(table: NDArray[Any]) -> list[str]:
    """For a table (N, C) with positions first. Three further columns are normals or colours, if their values are.

    Normals may have one more column after them, such as a label.
    """
    if table.ndim != 2 or not 2 <= table.shape[1] <= MOST_UNNAMED_COLUMNS or table.dtype.kind not in "fiu":
        raise DataError(
            f"Expected numbers with one row per point, shape (N, 2 to {MOST_UNNAMED_COLUMNS}), "
            f"not {table.dtype} of shape {table.shape}."
        )
    sample = table[:_SAMPLED_ROWS]
    rest = sample[:, 3:]
    steps = np.diff(sample[:, 0].astype(np.float64))
    counts_up = (steps == 1).all() if len(steps) < 20 else (steps >= 1).all() and (steps == 1).mean() > 0.2
    if rest.shape[1] and len(steps) > 2 and counts_up and not (sample[:, 0] % 1).any():
        raise DataError("The first column counts the rows, so it may not be x. Remove it, or name the columns.")
    if rest.shape[1] in (3, 4) and len(rest):
        if np.mean(np.abs(np.linalg.norm(rest[:, :3].astype(np.float64), axis=1) - 1) < 0.02) > 0.9:
            return [*"xyz", *NORMAL_FIELDS, "column7"][: table.shape[1]]
        if rest.shape[1] == 3 and ((rest >= 0) & (rest <= 255) & (rest == np.floor(rest))).all():
            return [*"xyz", *COLOR_FIELDS]
    return [*"xyz"[: table.shape[1]], *(f"column{number}" for number in range(4, table.shape[1] + 1))]


def array_headings(array: NDArray[Any]) -> list[str]:
    """Of a plain (N, C) array, or of the scalar fields of a structured (N,) one."""
    return [name for name in array.dtype.names if array[name].ndim == 1] if array.dtype.names else guessed_names(array)


def from_array(array: NDArray[Any], headings: Sequence[str] | None = None) -> PointCloud:
    headings = headings or array_headings(array)
    return from_named(headings, [array[name] for name in headings] if array.dtype.names else list(array.T))
