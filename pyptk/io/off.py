"""OFF meshes, with comments, colours, polygons, and ModelNet's counts that touch the keyword."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk.cloud import Mesh, PointCloud
from pyptk.errors import DataError

_KEYWORD = re.compile(r"(?:ST)?C?N?OFF", re.IGNORECASE)


def read(path: Path) -> PointCloud:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    lines = (re.sub(r"#.*", "", text) if "#" in text else text).split("\n")
    numbers = [number for number, line in enumerate(lines, start=1) if line and not line.isspace()]
    lines = [lines[number - 1] for number in numbers]

    keyword = _KEYWORD.match(lines[0].lstrip()) if lines else None
    if not keyword:
        raise DataError("Not an OFF file in UTF-8 text: it does not start with the word OFF.")
    counts, start = lines[0].lstrip()[keyword.end() :].split(), 1
    if not counts and len(lines) > 1:
        counts, start = lines[1].split(), 2
    if len(counts) < 2 or not (counts[0].isdecimal() and counts[1].isdecimal()):
        raise DataError(f"Line {numbers[start - 1]} should give the numbers of vertices and faces.")
    middle = start + int(counts[0])
    end = middle + int(counts[1])
    if middle == start or end > len(lines):
        raise DataError(f"It declares {counts[0]} vertices and {counts[1]} faces, and has {len(lines) - start} rows.")

    vertices = _table(lines[start:middle], numbers[start:middle], 3, np.float64, "three coordinates")
    if end == middle:
        return PointCloud(vertices)
    faces = _triangles(lines[middle:end], np.array(numbers[middle:end]), len(vertices))
    return Mesh(vertices, faces=faces)


def _triangles(lines: list[str], numbers: NDArray[np.int64], vertex_count: int) -> NDArray[np.int64]:
    """Polygons are split into fans."""
    expected = "a count of corners and as many vertex numbers"
    sizes = _table(lines, numbers, 1, np.int64, expected)[:, 0]
    fans = [np.empty((0, 3), np.int64)]
    for size in np.unique(sizes[sizes >= 3]):
        rows = np.flatnonzero(sizes == size)
        if size > len(lines[rows[0]]):
            raise DataError(f"Line {numbers[rows[0]]} should hold {expected}.")
        corners = _table([lines[row] for row in rows], numbers[rows], size + 1, np.int64, expected)[:, 1:]
        outside = ((corners < 0) | (corners >= vertex_count)).any(axis=1)
        if outside.any():
            raise DataError(f"Line {numbers[rows[outside][0]]} names a vertex outside 0 to {vertex_count - 1}.")
        fans += [corners[:, [0, corner, corner + 1]] for corner in range(1, size - 1)]
    return np.concatenate(fans)


def _table(lines: list[str], numbers: Any, width: int, dtype: type, expected: str) -> NDArray[Any]:
    """The first `width` values of each line. On failure, halving finds the line to blame."""
    try:
        return np.loadtxt(lines, dtype, comments=None, usecols=range(width), ndmin=2)
    except ValueError:
        if len(lines) == 1:
            raise DataError(f"Line {numbers[0]} should hold {expected}, not {lines[0].strip()[:60]!r}.") from None
    halves = slice(len(lines) // 2), slice(len(lines) // 2, None)
    return np.concatenate([_table(lines[half], numbers[half], width, dtype, expected) for half in halves])
