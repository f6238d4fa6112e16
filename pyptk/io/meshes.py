"""OBJ, STL, PLY and glTF, through trimesh. A file's parts are merged, each under its own transform."""

from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from numpy.typing import NDArray

from pyptk.cloud import Mesh, PointCloud
from pyptk.errors import DataError, first_line
from pyptk.io import columns


def read(path: Path) -> PointCloud:
    kind = path.suffix.lower()[1:]
    try:
        scene = trimesh.load_scene(path, kind, process=False, skip_materials=True, fix_texture=False)
        parts: list[Any] = [part for part in scene.dump() if len(getattr(part, "vertices", ()))]
        fields = _ply_fields(scene) if kind == "ply" and parts else {}
    except Exception as error:  # trimesh has no error type of its own, and lets through whatever its parsers raise.
        raise DataError(f"Not a whole {kind.upper()} file ({first_line(error)}).") from error
    if not parts:
        raise DataError(f"No vertices were found. Is it a whole {kind.upper()} file?")

    positions = np.concatenate([part.vertices for part in parts])
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    faces = [part.faces + start for part, start in zip(parts, starts, strict=False) if len(getattr(part, "faces", ()))]
    return Mesh(positions, fields, faces=np.concatenate(faces)) if faces else PointCloud(positions, fields)


def _ply_fields(scene: trimesh.Scene) -> dict[str, NDArray[Any]]:
    (geometry,) = scene.geometry.values()
    elements = geometry.metadata["_ply_raw"]
    vertex = elements["vertex"]
    if len(geometry.vertices) != vertex["length"]:
        raise ValueError(f"it declares {vertex['length']} vertices and holds {len(geometry.vertices)}")
    scalars = [name for name, kind in vertex["properties"].items() if "$LIST" not in kind and "," not in kind]
    return columns.from_named(scalars, [np.ravel(vertex["data"][name]) for name in scalars]).fields
