"""The Stanford Large-Scale 3D Indoor Spaces (Armeni et al. 2016), version 1.2, aligned or not."""

import contextlib
import functools
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ptk_datasets.local import local_copy
from pyptk import Dataset, Item, PointCloud, Stream, io
from pyptk.cloud import COLOR_FIELDS, LABEL_FIELD
from pyptk.errors import DataError

log = logging.getLogger("pyptk.s3dis")

_NAMES = "ceiling floor wall beam column window door table chair sofa bookcase board clutter"
CLASSES = _NAMES.split()
_CODES = {name: code for code, name in enumerate(CLASSES)} | {"stairs": CLASSES.index("clutter")}
OUTLINE = Dataset(task="scenes", splits={}, classes=CLASSES, codes=range(len(CLASSES)), up="z", units="m")
_ROOMS = 272
_ROW = re.compile(rb"\s*(?:-?\d+(?:\.\d+)?(?:\s+|$)){6}")
_SOURCE = "Its authors give it out through a licence form, at https://cvg-data.inf.ethz.ch/s3dis/"


def s3dis(path: Path | None = None, *, test_area: Annotated[int, Field(ge=1, le=6)] = 5) -> Dataset:
    """path: a folder or an archive that holds Area_1 to Area_6. The other five areas are the training data."""
    top = local_copy("s3dis", path, "Area_?", _SOURCE)
    splits: dict[str, list[Item]] = {"train": [], "test": []}
    for folder in sorted(top.glob("Area_?/*/Annotations")):
        objects = [file for file in io.children(folder) if file.suffix == ".txt"]
        room = Item(Stream(functools.partial(_room, objects), objects), name=str(folder.parent))
        splits["test" if folder.parents[1].name == f"Area_{test_area}" else "train"].append(room)
    if (rooms := sum(map(len, splits.values()))) != _ROOMS:
        log.warning("%s has %d of the %d rooms, so scores cannot be compared with published ones.", path, rooms, _ROOMS)
    return replace(OUTLINE, splits=splits)


def _room(objects: Sequence[Path]) -> Iterator[PointCloud]:
    tables = [np.empty((0, 7))]
    for file in objects:
        if (name := file.name.partition("_")[0]) not in _CODES:
            raise DataError(f"{file}: '{name}' is not one of the classes of S3DIS.")
        rows = _rows(file)
        tables.append(np.column_stack([rows, np.full(len(rows), _CODES[name])]))
    table = np.concatenate(tables)
    yield PointCloud(
        table[:, :3], dict(zip((*COLOR_FIELDS, LABEL_FIELD), table[:, 3:].T.astype(np.uint8), strict=True))
    )


def _rows(file: Path) -> NDArray[Any]:
    """(N, 6). A few published files have a junk byte, which stands for a space in some and a digit in others."""
    with contextlib.suppress(DataError):
        cloud = io.read(file)
        if len(cloud.fields) == len(COLOR_FIELDS):
            return np.column_stack([cloud.positions, *cloud.fields.values()])
    lines = [line for line in file.read_bytes().splitlines() if line.strip()]
    sound = [line.split() for line in lines if _ROW.fullmatch(line)]
    if len(sound) < len(lines):
        log.warning("%s: left out %d damaged of its %d rows.", file, len(lines) - len(sound), len(lines))
    return np.array(sound, np.float64).reshape(-1, 6)
