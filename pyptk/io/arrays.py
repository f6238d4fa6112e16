"""NumPy's .npy and .npz files. Pickled objects are never loaded."""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk.cloud import COLOR_FIELDS, NORMAL_FIELDS, PointCloud
from pyptk.errors import DataError, listed
from pyptk.io import columns

_VECTORS = {
    **dict.fromkeys(("positions", "points", "xyz", "pos", "coord", "coords"), ("x", "y", "z")),
    **dict.fromkeys(("colors", "color", "colours", "rgb"), COLOR_FIELDS),
    **dict.fromkeys(("normals", "normal"), NORMAL_FIELDS),
}


def read(path: Path) -> PointCloud:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError("Not a whole NumPy file of plain numbers. Save an (N, 3) array with numpy.save.") from error
    arrays = {name: array for name, array in arrays.items() if np.ndim(array)}
    if len(arrays) == 1:
        return columns.from_array(*arrays.values())

    named: list[tuple[str, NDArray[Any]]] = []
    for name, array in arrays.items():
        if name.lower() in _VECTORS and array.ndim == 2 and array.shape[1] in (2, 3):
            named += zip(_VECTORS[name.lower()], array.T, strict=False)
        elif array.ndim == 1:
            named.append((name, array))
    size = next((len(array) for name, array in named if name.lower() == "x"), None)
    if size is None:
        raise DataError(f"None of the arrays ({listed(arrays)}) is called 'points' and has shape (N, 3).")
    named = [(name, array) for name, array in named if len(array) == size]
    return columns.from_named([name for name, _ in named], [array for _, array in named])
