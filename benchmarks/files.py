"""Each reader and writer against the library that is fastest at its format. Writing copies a file with new classes."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import laspy
import numpy as np
import open3d
import pyarrow.csv
import trimesh

import pyptk
from benchmarks import inputs
from benchmarks.timing import OURS, Row
from ptk_datasets import town
from pyptk import io
from pyptk.cloud import LABEL_FIELD

_SMALL = 1000
_MOST_VERTICES = 100_000


class Format(NamedTuple):
    """save(points, path) makes a file. read(path) and copy(path, target) are the peer's. goal: for large files."""

    suffix: str
    save: Callable[[town.Points, Path], object]
    peer: str
    read: Callable[[Path], object]
    copy: Callable[[Path, Path], object] | None
    goal: float = 0.0


def rows(choice: inputs.Choice) -> Iterator[Row]:
    for name, form in _FORMATS.items():
        sizes = [size for size in (_SMALL, *choice.large_sizes) if form.copy or size <= _MOST_VERTICES]
        source, target = Path(f"source{form.suffix}"), Path(f"target{form.suffix}")
        for size in sizes if choice.wants(f"read {name}") or choice.wants(f"write {name}") else ():
            form.save(np.concatenate(list(choice.pieces(choice.scene_kind, size))), source)
            if choice.wants(f"read {name}"):
                jobs = {OURS: partial(pyptk.read, source), form.peer: partial(form.read, source)}
                yield Row.raced(f"read {name}", size, jobs, form.goal * (size >= 1_000_000))
            if form.copy and choice.wants(f"write {name}"):
                jobs = {OURS: partial(_relabel, source, target), form.peer: partial(form.copy, source, target)}
                yield Row.raced(f"write {name}", size, jobs)


def _relabel(source: Path, target: Path) -> None:
    write = io.writer(source, target, io.Edit({LABEL_FIELD: np.array([0, 6], np.uint8)}))
    write(lambda chunk: {LABEL_FIELD: np.full(len(chunk), 2, np.uint8)}, target)


def _las(suffix: str, goal: float = 0.0) -> Format:
    def copy(source: Path, target: Path) -> None:
        file = laspy.read(source)
        file.classification[:] = 2
        file.write(target)

    return Format(suffix, lambda points, path: town.write_laz(path, [points]), "laspy", laspy.read, copy, goal)


def _table(points: town.Points) -> dict[str, np.ndarray]:
    x, y, z = (points[:, :3] + (500_000, 5_000_000, 100)).round(3).T.copy()
    return {"x": x, "y": y, "z": z, LABEL_FIELD: points[:, 3].astype(np.uint8)}


def _text(suffix: str, separator: str) -> Format:
    def save(table: pyarrow.Table, path: Path) -> None:
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(delimiter=separator))

    read = partial(pyarrow.csv.read_csv, parse_options=pyarrow.csv.ParseOptions(delimiter=separator))
    return Format(
        suffix,
        lambda points, path: save(pyarrow.table(_table(points)), path),
        "pyarrow",
        read,
        lambda source, target: save(read(source), target),
        goal=0.8,
    )


def _open3d(suffix: str, **encoding: bool) -> Format:
    def save(points: town.Points, path: Path) -> None:
        cloud = open3d.t.geometry.PointCloud(points[:, :3].astype(np.float32))
        cloud.point[LABEL_FIELD] = points[:, 3:4].astype(np.uint8)
        open3d.t.io.write_point_cloud(path, cloud, **encoding)

    read = open3d.t.io.read_point_cloud
    return Format(
        suffix,
        save,
        "Open3D",
        read,
        lambda source, target: open3d.t.io.write_point_cloud(target, read(source), **encoding),
    )


def _mesh(suffix: str) -> Format:
    def save(points: town.Points, path: Path) -> None:
        side = math.isqrt(len(points))
        corners = np.arange(len(points) - side - 1)[:, None]
        faces = np.concatenate([np.add(corners, (0, 1, side)), np.add(corners, (1, side + 1, side))])
        trimesh.Trimesh(points[:, :3], faces, process=False).export(path)

    return Format(suffix, save, "trimesh", partial(trimesh.load_mesh, process=False), None)


_FORMATS = {
    "LAZ": _las(".laz", goal=0.9),
    "LAS": _las(".las"),
    "CSV": _text(".csv", ","),
    "XYZ": _text(".xyz", " "),
    "PLY, binary": _open3d(".ply"),
    "PLY, text": _open3d(".ply", write_ascii=True),
    "PCD, binary": _open3d(".pcd"),
    "PCD, compressed": _open3d(".pcd", compressed=True),
    "PCD, text": _open3d(".pcd", write_ascii=True),
    "NPY": Format(
        ".npy",
        lambda points, path: np.save(path, points[:, :3]),
        "NumPy",
        np.load,
        lambda source, target: np.save(target, np.pad(np.load(source), ((0, 0), (0, 1)))),
    ),
    "NPZ": Format(
        ".npz",
        lambda points, path: np.savez_compressed(path, **_table(points)),
        "NumPy",
        lambda path: dict(np.load(path)),
        lambda source, target: np.savez_compressed(target, **np.load(source)),
    ),
    **{f"{suffix[1:].upper()} mesh": _mesh(suffix) for suffix in (".off", ".obj", ".stl", ".ply", ".glb")},
}
