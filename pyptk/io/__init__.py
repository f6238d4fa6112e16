"""Reading clouds and meshes, one module per format, and writing files safely."""

import os
import pkgutil
from collections.abc import Iterator
from pathlib import Path

from pyptk.cloud import PointCloud
from pyptk.errors import DataError

MESH_SUFFIXES = (".off", ".obj", ".stl", ".ply", ".glb", ".gltf")

# By name, so that a format's library is imported only when a file needs it.
_READERS = {
    **dict.fromkeys(MESH_SUFFIXES, "pyptk.io.meshes:read"),
    ".off": "pyptk.io.off:read",
    **dict.fromkeys((".xyz", ".txt", ".csv", ".tsv", ".pts", ".asc", ".xyzn", ".xyzrgb"), "pyptk.io.text:read"),
    **dict.fromkeys((".npy", ".npz"), "pyptk.io.arrays:read"),
}
SUFFIXES = tuple(sorted(_READERS))


def read(path: str | os.PathLike[str]) -> PointCloud:
    """The cloud in a file, by its extension in any letter case. A file with faces gives a `Mesh`."""
    path = Path(path)
    if not path.is_file():
        raise DataError(f"{path}: {'is a folder, not a file' if path.is_dir() else 'no such file'}.")
    if path.suffix.lower() not in _READERS:
        raise DataError(f"{path}: cannot read '{path.suffix}' files. Known: {' '.join(SUFFIXES)}.")
    try:
        if not path.stat().st_size:
            raise DataError("The file is empty.")
        cloud: PointCloud = pkgutil.resolve_name(_READERS[path.suffix.lower()])(path)
    except DataError as error:
        raise DataError(f"{path}: {error}") from error.__cause__
    except OSError as error:
        raise DataError(f"{path}: {error.strerror or error}.") from error
    return cloud


def is_readable(path: Path) -> bool:
    return path.suffix.lower() in _READERS


def children(folder: Path) -> list[Path]:
    """A folder's entries in order, less those that operating systems hide there."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX", "~$")))


def files_under(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file at any depth, in order. Links are followed, unless they lead in a circle."""
    real = folder.resolve()
    for path in () if real in _above else children(folder):
        yield from files_under(path, _above | {real}) if path.is_dir() else [path]
