"""OBJ, STL and glTF, through trimesh. A file's parts are merged, each under its own transform."""

from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from pyptk.cloud import Mesh, PointCloud
from pyptk.errors import DataError, first_line


def read(path: Path) -> PointCloud:
    kind = path.suffix.lower()[1:]
    try:
        scene = trimesh.load_scene(path, kind, process=False, skip_materials=True)
        parts: list[Any] = [part for part in scene.dump() if len(getattr(part, "vertices", ()))]
    except Exception as error:  # trimesh has no error type of its own, and lets through whatever its parsers raise.
        raise DataError(f"Not a whole {kind.upper()} file ({first_line(error)}).") from error
    if not parts:
        raise DataError(f"No vertices were found. Is it a whole {kind.upper()} file?")

    positions = np.concatenate([part.vertices for part in parts])
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    faces = [part.faces + start for part, start in zip(parts, starts, strict=False) if len(getattr(part, "faces", ()))]
    return Mesh(positions, faces=np.concatenate(faces)) if faces else PointCloud(positions)
