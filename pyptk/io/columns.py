"""From a table's columns to a cloud: by name where they have names, otherwise by position."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk.cloud import COLOR_FIELDS, LABEL_FIELD, NORMAL_FIELDS, PointCloud
from pyptk.errors import DataError, listed

UNIT_SUFFIX = re.compile(r"\s*(\([^)]*\)|\[[^\]]*\])")
MOST_UNNAMED_COLUMNS = 32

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
    for place, name in enumerate(names):
        if name in _ALIASES and _ALIASES[name] not in names:
            names[place] = _ALIASES[name]
    if "z" not in names and "height" in names:
        names[names.index("height")] = "z"
    return names


def from_named(headings: Sequence[str], columns: Sequence[NDArray[Any]]) -> PointCloud:
    names = field_names(headings)
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise DataError(f"Several columns are called {listed(repeated)}. Rename all but one.")
    fields = dict(zip(names, columns, strict=True))
    if not {"x", "y"} <= fields.keys():
        raise DataError(f"No columns are called x and y, only {listed(headings, 8)}. Rename those of the positions.")
    return PointCloud(np.column_stack([fields.pop(axis) for axis in "xyz" if axis in names]), fields)


def from_unnamed(table: NDArray[Any]) -> PointCloud:
    """table: (N, C), positions first. Three further columns are normals or colours, if their values are such."""
    if table.ndim != 2 or not 2 <= table.shape[1] <= MOST_UNNAMED_COLUMNS or table.dtype.kind not in "fiu":
        raise DataError(
            f"Expected numbers with one row per point, shape (N, 2 to {MOST_UNNAMED_COLUMNS}), "
            f"not {table.dtype} of shape {table.shape}."
        )
    rest = table[:, 3:]
    if rest.shape[1] and len(table) > 3 and table[0, 0] % 1 == 0 and (np.diff(table[:, 0]) == 1).all():
        raise DataError("The first column counts the rows, so it may not be x. Remove it, or name the columns.")
    names = [f"column{number}" for number in range(4, table.shape[1] + 1)]
    if rest.shape[1] == 3:
        lengths = np.linalg.norm(rest[:1000].astype(np.float64), axis=1)
        if len(lengths) and np.mean(np.abs(lengths - 1) < 0.02) > 0.9:
            names = list(NORMAL_FIELDS)
        elif ((rest >= 0) & (rest <= 255) & (rest == np.floor(rest))).all():
            names = list(COLOR_FIELDS)
    return PointCloud(table[:, :3], dict(zip(names, rest.T, strict=True)))


def from_array(array: NDArray[Any]) -> PointCloud:
    """A plain (N, C) array, or a structured (N,) one."""
    if array.dtype.names:
        names = [name for name in array.dtype.names if array[name].ndim == 1]
        return from_named(names, [array[name] for name in names])
    return from_unnamed(array)
