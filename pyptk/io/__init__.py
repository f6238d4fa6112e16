"""Reading clouds and meshes, whole or in chunks, and writing them back. One module per format.

A format's module has `read` or `chunks`, or both. One that can be written back has `writer`.
"""

import importlib
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from pyptk.cloud import PointCloud
from pyptk.errors import DataError
from pyptk.io.edits import Edit, Frame, NewValues, Write

__all__ = [
    "MESH_SUFFIXES",
    "SUFFIXES",
    "Edit",
    "Frame",
    "children",
    "chunks",
    "files_under",
    "frame",
    "has_faces",
    "is_readable",
    "read",
    "writer",
]

PREDICTIONS = "predictions.csv"
VIEWS_MANIFEST = "pyptk-views.json"
DEPTH_SUFFIX = ".png"
MESH_SUFFIXES = (".off", ".obj", ".stl", ".ply", ".glb", ".gltf")

# By name, so that a format's library is imported only when a file needs it.
_MODULES = {
    **dict.fromkeys((".obj", ".stl", ".glb", ".gltf"), "meshes"),
    **dict.fromkeys((".xyz", ".txt", ".csv", ".tsv", ".pts", ".asc", ".xyzn", ".xyzrgb"), "text"),
    **dict.fromkeys((".npy", ".npz"), "arrays"),
    **dict.fromkeys((".las", ".laz"), "las"),
    **{f".{name}": name for name in ("off", "pcd", "ply")},
}
SUFFIXES = tuple(sorted(_MODULES))


def read(path: str | os.PathLike[str]) -> PointCloud:
    """The cloud in a file, by its extension in any letter case. A file with faces gives a `Mesh`."""
    with _opening(Path(path)) as module:
        cloud: PointCloud = (
            module.read(Path(path)) if hasattr(module, "read") else PointCloud.joined(module.chunks(Path(path), None))
        )
    return cloud


def chunks(path: Path, fields: Collection[str] | None = None) -> Iterator[PointCloud]:
    """A file's points in order, in bounded pieces where the format allows; at least one, which may be empty.

    With `fields`, the others may be left out.
    """
    with _opening(path) as module:
        yield from module.chunks(path, fields) if hasattr(module, "chunks") else [module.read(path)]


def frame(path: Path) -> Frame:
    """What the file says of its coordinates."""
    with _opening(path) as module:
        found: Frame = module.frame(path) if hasattr(module, "frame") else Frame()
    return found


def has_faces(path: Path) -> bool:
    """Whether the file is a mesh, as far as its header tells."""
    with _opening(path) as module:
        return bool(module.has_faces(path)) if hasattr(module, "has_faces") else path.suffix.lower() in MESH_SUFFIXES


def writer(path: Path, target: Path, edit: Edit) -> Write:
    """Check now that `path` can be copied to `target` with some fields set, and return the function that does it.

    That function takes one that is called with each of the file's `chunks` and gives the fields' values, and the
    path that is to become `target`.
    """
    with _opening(path) as module:
        if not hasattr(module, "writer"):
            raise DataError(f"{path.suffix} files cannot hold labels. Save it as PLY.")
        suffixes = {path.suffix.lower(), target.suffix.lower()}
        if len(suffixes) > 1 and suffixes != {".las", ".laz"}:
            raise DataError(f"It is written back in its own format, so end {target.name} in {path.suffix}.")
        write_to = module.writer(path, target.suffix.lower(), edit)

    def write(values: NewValues, partial: Path) -> None:
        with partial.open("wb") as file:
            write_to(file, values)

    return write


@contextmanager
def _opening(path: Path) -> Iterator[ModuleType]:
    """Yield the file's module, and put the file's name on whatever goes wrong."""
    if not path.is_file():
        raise DataError(f"{path}: {'is a folder, not a file' if path.is_dir() else 'no such file'}.")
    if not is_readable(path):
        raise DataError(f"{path}: cannot read '{path.suffix}' files. Known: {' '.join(SUFFIXES)}.")
    try:
        if not path.stat().st_size:
            raise DataError("The file is empty.")
        yield importlib.import_module(f"pyptk.io.{_MODULES[path.suffix.lower()]}")
    except DataError as error:
        cause = re.sub(r"(\S{60})\S{60,}", r"\1...", str(error))  # Such as a damaged count.
        raise DataError(f"{path}: {cause}") from error.__cause__
    except OSError as error:
        raise DataError(f"{path}: {error.strerror or error}.") from error


def is_readable(path: Path) -> bool:
    return path.suffix.lower() in _MODULES


def children(folder: Path) -> list[Path]:
    """A folder's entries in order, less those that operating systems hide there."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX", "~$")))


def files_under(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file at any depth, in order. Links are followed, unless they lead in a circle.

    pyptk's own run folders, manifests and tables of predictions are left out.
    """
    real = folder.resolve()
    is_run = (folder / "config.toml").exists() and any(folder.glob("*.safetensors"))
    for path in () if real in _above or is_run else children(folder):
        if path.name not in (PREDICTIONS, VIEWS_MANIFEST):
            yield from files_under(path, _above | {real}) if path.is_dir() else [path]
