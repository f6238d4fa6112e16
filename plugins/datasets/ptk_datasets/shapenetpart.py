"""ShapeNetPart (Yi et al. 2016), in its published editions. Parts have their global codes, 0 to 49, in all."""

import functools
import itertools
import json
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from pyptk import Dataset, Item, PointCloud, io
from pyptk.cloud import LABEL_FIELD, NORMAL_FIELDS
from pyptk.contracts.dataset import SPLITS
from pyptk.data.archives import as_folder
from pyptk.errors import DataError, UsageError, first_line, listed

log = logging.getLogger("pyptk.shapenetpart")

_TABLE = """
    Airplane 02691156 4  Bag 02773838 2  Cap 02954340 2  Car 02958343 4  Chair 03001627 4  Earphone 03261776 3
    Guitar 03467517 3  Knife 03624134 2  Lamp 03636649 4  Laptop 03642806 2  Motorbike 03790512 6  Mug 03797390 2
    Pistol 03948459 3  Rocket 04099429 3  Skateboard 04225987 3  Table 04379243 3
"""
_NAMES, _SYNSETS, _COUNTS = (_TABLE.split()[column::3] for column in range(3))
_CATEGORIES = dict(zip(_SYNSETS, _NAMES, strict=True))
_SPANS = itertools.pairwise(itertools.accumulate(map(int, _COUNTS), initial=0))
_PARTS = {name: {code: str(code) for code in range(*span)} for name, span in zip(_NAMES, _SPANS, strict=True)}
OUTLINE = Dataset(task="parts", splits={}, classes=_NAMES, parts=_PARTS, up="y")
_TEST_SHAPES = 2874


def shapenetpart(path: Path | None = None, *, train_on_val: bool = False) -> Dataset:
    """path: a folder or an archive of any edition. train_on_val: as most papers do."""
    if path is None:
        raise UsageError("shapenetpart needs a local copy, as its host is gone: pass any edition with --data.")
    top = as_folder(path)
    for folder, read in itertools.product((top, *filter(Path.is_dir, io.children(top))), (_listed, _challenge, _hdf5)):
        if any((splits := {split: list(read(folder, split)) for split in SPLITS}).values()):
            break
    else:
        raise DataError(f"{path} holds no edition of ShapeNetPart: expected train_test_split, train_data or .h5 files.")
    if len(splits["test"]) != _TEST_SHAPES:
        log.warning("%s has %d of the 2,874 test shapes, so scores cannot be compared.", path, len(splits["test"]))
    if train_on_val:
        splits["train"] += splits.pop("val")
    present = {item.label for items in splits.values() for item in items}
    return replace(OUTLINE, splits=splits, classes=[name for name in _NAMES if name in present])


def _listed(folder: Path, split: str) -> Iterator[Item]:
    """The editions with normals, and with .pts and .seg files."""
    index = folder / "train_test_split" / f"shuffled_{split}_file_list.json"
    try:
        entries = json.loads(index.read_bytes()) if index.is_file() else []
        shapes = dict.fromkeys((_CATEGORIES[entry.split("/")[-2]], *entry.split("/")[-2:]) for entry in entries)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(f"{index}: not a list of the benchmark's shapes ({first_line(error)}).") from error
    missing = []
    for category, synset, shape in shapes:
        table, points = folder / synset / f"{shape}.txt", folder / synset / "points" / f"{shape}.pts"
        if table.is_file():
            yield Item(functools.partial(_with_normals, table), category, str(table))
        elif points.is_file():
            yield _pair(points, folder / synset / "points_label" / f"{shape}.seg", category)
        else:
            missing.append(shape)
    if missing:
        log.warning("Listed for %s, but not there: %s.", split, listed(missing, 3))


def _challenge(folder: Path, split: str) -> Iterator[Item]:
    for synset, category in _CATEGORIES.items():
        for points in sorted(folder.glob(f"{split}_data/{synset}/[!.]*.pts")):
            yield _pair(points, folder / f"{split}_label" / synset / f"{points.stem}.seg", category)


def _hdf5(folder: Path, split: str) -> Iterator[Item]:
    for path in sorted(folder.glob(f"[!.]*{split}*.h5")) or sorted(folder.glob(f"{split}*.h5")):
        try:
            with h5py.File(path) as file:
                categories = [_NAMES[label] for label in np.ravel(file["label"])]
                shapes = list(zip(file["data"][:], file["pid"][:], categories, strict=True))
        except (OSError, LookupError, ValueError) as error:
            raise DataError(f"{path}: damaged ({first_line(error)}).") from error
        for row, (points, codes, category) in enumerate(shapes):
            yield Item(functools.partial(PointCloud, points, {LABEL_FIELD: codes}), category, f"{path}[{row}]")


def _with_normals(path: Path) -> PointCloud:
    cloud = io.read(path)
    if len(cloud.fields) != 4:
        raise DataError("Expected rows of x y z nx ny nz label.")
    return PointCloud(cloud.positions, dict(zip((*NORMAL_FIELDS, LABEL_FIELD), cloud.fields.values(), strict=True)))


def _pair(points: Path, labels: Path, category: str) -> Item:
    return Item(functools.partial(_joined, points, labels, min(_PARTS[category])), category, str(points))


def _joined(points: Path, labels: Path, first_code: int) -> PointCloud:
    """These editions count each category's parts from 1."""
    try:
        local: NDArray[np.int64] = np.loadtxt(labels, np.int64, ndmin=1)
    except (OSError, ValueError) as error:
        raise DataError(f"{labels}: missing or damaged ({first_line(error)}).") from error
    return PointCloud(io.read(points).positions, {LABEL_FIELD: first_code + local - 1})
