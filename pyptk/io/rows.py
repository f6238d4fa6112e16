"""The rows of numbers that OFF, PLY and PCD files share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk.errors import DataError


def text_faces(lines: list[str], numbers: NDArray[np.int64], vertex_count: int) -> NDArray[np.int64]:
    """Triangles, from lines that start with a count of corners. `numbers` are the lines' own, for messages."""
    expected = "a count of corners and as many vertex numbers"
    sizes = text_table(lines, numbers, 1, np.int64, expected)[:, 0]
    triangles = [np.empty((0, 3), np.int64)]
    for size in np.unique(sizes[sizes >= 3]):
        rows = np.flatnonzero(sizes == size)
        if size > len(lines[rows[0]]):
            raise DataError(f"Line {numbers[rows[0]]} should hold {expected}.")
        corners = text_table([lines[row] for row in rows], numbers[rows], size + 1, np.int64, expected)[:, 1:]
        outside = ((corners < 0) | (corners >= vertex_count)).any(axis=1)
        if outside.any():
            raise DataError(f"Line {numbers[rows[outside][0]]} names a vertex outside 0 to {vertex_count - 1}.")
        triangles.append(fans(corners))
    return np.concatenate(triangles)


def fans(corners: NDArray[Any]) -> NDArray[np.int64]:
    """(F, 3) triangles, from polygons (P, corners) of one size."""
    parts = [corners[:, [0, corner, corner + 1]] for corner in range(1, corners.shape[1] - 1)]
    return np.concatenate([np.empty((0, 3), np.int64), *parts], dtype=np.int64)


def text_table(lines: list[str], numbers: Any, width: int, dtype: type, expected: str) -> NDArray[Any]:
    """The first `width` values of each line. On failure, halving finds the line to blame."""
    try:
        return np.loadtxt(lines, dtype, comments=None, usecols=range(width), ndmin=2)
    except ValueError:
        if len(lines) == 1:
            raise DataError(f"Line {numbers[0]} should hold {expected}, not {lines[0].strip()[:60]!r}.") from None
    halves = slice(len(lines) // 2), slice(len(lines) // 2, None)
    return np.concatenate([text_table(lines[half], numbers[half], width, dtype, expected) for half in halves])
