"""OFF meshes, with comments, colours, polygons, and ModelNet's counts that touch the keyword."""

import re
from pathlib import Path

import numpy as np

from pyptk.cloud import Mesh, PointCloud
from pyptk.errors import DataError
from pyptk.io.rows import text_faces, text_table

_KEYWORD = re.compile(r"(?:ST)?C?N?OFF", re.IGNORECASE)
_COUNT = re.compile(r"[0-9]{1,18}")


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
    if len(counts) < 2 or not all(map(_COUNT.fullmatch, counts[:2])):
        raise DataError(f"Line {numbers[start - 1]} should give the numbers of vertices and faces.")
    middle = start + int(counts[0])
    end = middle + int(counts[1])
    if middle == start or end > len(lines):
        raise DataError(f"It declares {counts[0]} vertices and {counts[1]} faces, and has {len(lines) - start} rows.")

    vertices = text_table(lines[start:middle], numbers[start:middle], 3, np.float64, "three coordinates")
    if end == middle:
        return PointCloud(vertices)
    faces = text_faces(lines[middle:end], np.array(numbers[middle:end]), len(vertices))
    return Mesh(vertices, faces=faces)
