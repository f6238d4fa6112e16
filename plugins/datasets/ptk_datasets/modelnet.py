"""ModelNet40 and ModelNet10 (Wu et al. 2015), in their three published editions."""

import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import h5py
import numpy as np
from numpy.typing import NDArray

from pyptk import Dataset, Item, PointCloud, io
from pyptk.cloud import NORMAL_FIELDS
from pyptk.data.archives import as_folder
from pyptk.data.download import Remote, download
from pyptk.errors import DataError, first_line

log = logging.getLogger("pyptk.modelnet")

Edition = Literal["auto", "hdf5", "resampled", "meshes"]

_STANFORD = "https://shapenet.cs.stanford.edu/media"
_HDF5 = (
    Remote(f"{_STANFORD}/modelnet40_ply_hdf5_2048.zip", "md5:c9ab8e6dfb16f67afdab25e155c79e59"),
    # Not known to match the original byte for byte, so only its contents are checked.
    Remote("https://huggingface.co/datasets/Msun/modelnet40/resolve/main/modelnet40_ply_hdf5_2048.zip"),
)
_RESAMPLED = (Remote(f"{_STANFORD}/modelnet40_normal_resampled.zip"),)
_SPLITS = ("train", "test")
_LEFT_OUT_OF_HDF5 = 3
"""The hdf5 edition has this many fewer training shapes than the meshes."""


@dataclass(frozen=True)
class Benchmark:
    name: str
    classes: Sequence[str]
    train: int
    test: int
    meshes: Remote


_FORTY = """
    airplane bathtub bed bench bookshelf bottle bowl car chair cone cup curtain desk door dresser flower_pot glass_box
    guitar keyboard lamp laptop mantel monitor night_stand person piano plant radio range_hood sink sofa stairs stool
    table tent toilet tv_stand vase wardrobe xbox
"""
MODELNET40 = Benchmark(
    "modelnet40", _FORTY.split(), 9843, 2468, Remote("http://modelnet.cs.princeton.edu/ModelNet40.zip")
)
MODELNET10 = Benchmark(
    "modelnet10",
    ("bathtub", "bed", "chair", "desk", "dresser", "monitor", "night_stand", "sofa", "table", "toilet"),
    3991,
    908,
    Remote("http://3dvision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip"),
)
OUTLINE40, OUTLINE10 = (
    Dataset(splits={}, classes=one.classes, up="y", mesh_up="z") for one in (MODELNET40, MODELNET10)
)


def modelnet40(path: Path | None = None, *, edition: Edition = "auto", mirror: str | None = None) -> Dataset:
    """path: a folder or an archive of any edition. Without one, the data is downloaded.

    edition: "auto" takes what `path` holds; it downloads the hdf5 edition, or the meshes if that cannot be had.
    mirror: a web folder with the archives under their published names, to use in place of the public hosts.
    """
    return _open(MODELNET40, path, edition, mirror)


def modelnet10(path: Path | None = None, *, edition: Edition = "auto", mirror: str | None = None) -> Dataset:
    """As `modelnet40`. The hdf5 edition is the ten classes of ModelNet40's, whose headings are not aligned."""
    return _open(MODELNET10, path, edition, mirror)


def _open(benchmark: Benchmark, path: Path | None, edition: Edition, mirror: str | None) -> Dataset:
    def verify(folder: Path) -> None:
        if problem := _incomplete(benchmark, _read(benchmark, folder, edition, "the archive")):
            raise DataError(problem)

    folder = as_folder(path) if path else download(_remotes(benchmark, edition, mirror), verify)
    dataset = _read(benchmark, folder, edition, path or folder)
    if problem := _incomplete(benchmark, dataset):
        log.warning("%s: %s, so scores cannot be compared with published ones.", path or folder, problem)
    return dataset


def _remotes(benchmark: Benchmark, edition: Edition, mirror: str | None) -> list[Remote]:
    meshes = (benchmark.meshes,)
    remotes = {"auto": _HDF5 + meshes, "hdf5": _HDF5, "resampled": _RESAMPLED, "meshes": meshes}[edition]
    if mirror is None:
        return list(remotes)
    return [Remote(f"{mirror.rstrip('/')}/{name}") for name in dict.fromkeys(remote.file_name for remote in remotes)]


def _incomplete(benchmark: Benchmark, dataset: Dataset) -> str | None:
    train, test = (len(dataset.splits[split]) for split in _SPLITS)
    if 0 <= benchmark.train - train <= _LEFT_OUT_OF_HDF5 and test == benchmark.test:
        return None
    return f"it has {train:,} + {test:,} of {benchmark.name}'s {benchmark.train:,} + {benchmark.test:,} shapes"


def _read(benchmark: Benchmark, top: Path, edition: Edition, shown: object) -> Dataset:
    readers: dict[str, Callable[[Benchmark, Path, str], Iterator[Item]]] = {
        "hdf5": _hdf5_items,
        "resampled": _resampled_items,
        "meshes": _mesh_items,
    }
    # An archive unpacks into a folder of its own name, and users pass either that or its parent.
    inner = sorted(filter(Path.is_dir, io.children(top)), key=lambda path: benchmark.name not in path.name.lower())
    for folder in (top, *inner):
        for name in readers if edition == "auto" else [edition]:
            splits = {split: list(readers[name](benchmark, folder, split)) for split in _SPLITS}
            if present := {item.label for items in splits.values() for item in items}:
                log.info("Using the %s edition of %s.", name, benchmark.name)
                classes = [label for label in benchmark.classes if label in present]
                return Dataset(splits=splits, classes=classes, up="z" if name == "meshes" else "y", mesh_up="z")
    raise DataError(
        f"{shown} holds no {'' if edition == 'auto' else edition + ' '}edition of {benchmark.name}: expected "
        f"ply_data_train0.h5, {benchmark.name}_train.txt, or <class>/train/*.off"
    )


def _mesh_items(benchmark: Benchmark, folder: Path, split: str) -> Iterator[Item]:
    for label in benchmark.classes:
        if (folder / label / split).is_dir():
            yield from (
                Item(file, label) for file in io.children(folder / label / split) if file.suffix.lower() == ".off"
            )


def _resampled_items(benchmark: Benchmark, folder: Path, split: str) -> Iterator[Item]:
    for shape in _lines(folder / f"{benchmark.name}_{split}.txt"):
        label = shape.rpartition("_")[0]
        yield Item(folder / label / f"{shape}.txt", label)


def _hdf5_items(benchmark: Benchmark, folder: Path, split: str) -> Iterator[Item]:
    names = _lines(folder / "shape_names.txt") or MODELNET40.classes
    # The lists give paths as they were on their author's disk.
    listed = [folder / Path(line).name for line in _lines(folder / f"{split}_files.txt")]
    for path in listed or sorted(folder.glob(f"ply_data_{split}*.h5")):
        try:
            with h5py.File(path) as file:
                labels = [names[label] for label in np.ravel(file["label"])]
                table = np.concatenate([file[key] for key in ("data", "normal") if key in file], axis=2)
                shapes = list(zip(table, labels, strict=True))
        except (OSError, KeyError, IndexError, ValueError) as error:
            raise DataError(f"{path}: missing or damaged ({first_line(error)}).") from error
        for row, (rows, label) in enumerate(shapes):
            if label in benchmark.classes:
                yield Item(functools.partial(_cloud, rows), label, f"{path}[{row}]")


def _cloud(rows: NDArray[np.float32]) -> PointCloud:
    return PointCloud(rows[:, :3].astype(np.float64), dict(zip(NORMAL_FIELDS, rows[:, 3:].T, strict=False)))


def _lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8-sig", errors="replace").split() if path.is_file() else []
