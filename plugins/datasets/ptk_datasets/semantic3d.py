"""Semantic3D (Hackel et al. 2017): terrestrial scans, of which the test ones have no public labels."""

import functools
import logging
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from ptk_datasets.local import local_copy
from pyptk import Dataset, Item, PointCloud, Stream, io
from pyptk.cloud import COLOR_FIELDS, LABEL_FIELD
from pyptk.errors import DataError, first_line

log = logging.getLogger("pyptk.semantic3d")

CLASSES = (
    "man-made terrain",
    "natural terrain",
    "high vegetation",
    "low vegetation",
    "buildings",
    "hardscape",
    "scanning artefacts",
    "cars",
)
OUTLINE = Dataset(task="scenes", splits={}, classes=CLASSES, codes=range(1, len(CLASSES) + 1), up="z", units="m")
_TRAINING_SCANS = 15
_SOURCE = "Unpack its .7z files from http://semantic3d.net into one folder."
_UNPACKED_AS = {"neugasse_station1_xyz_intensity_rgb": "station1_xyz_intensity_rgb"}

# Each submission file's name, and its scan's.
_TESTS = {
    "semantic-8": {
        "birdfountain1": "birdfountain_station1_xyz_intensity_rgb",
        "castleblatten1": "castleblatten_station1_intensity_rgb",
        "castleblatten5": "castleblatten_station5_xyz_intensity_rgb",
        **{f"marketsquarefeldkirch{n}": f"marketplacefeldkirch_station{n}_intensity_rgb" for n in (1, 4, 7)},
        **{f"sg27_{n}": f"sg27_station{n}_intensity_rgb" for n in (3, 6, 8, 10)},
        "sg28_2": "sg28_station2_intensity_rgb",
        "sg28_5": "sg28_station5_xyz_intensity_rgb",
        **{f"stgallencathedral{n}": f"stgallencathedral_station{n}_intensity_rgb" for n in (1, 3, 6)},
    },
    "reduced-8": {
        "marketsquarefeldkirch4-reduced": "MarketplaceFeldkirch_Station4_rgb_intensity-reduced",
        "stgallencathedral6-reduced": "StGallenCathedral_station6_rgb_intensity-reduced",
        "sg27_10-reduced": "sg27_station10_rgb_intensity-reduced",
        "sg28_2-reduced": "sg28_Station2_rgb_intensity-reduced",
    },
}


def semantic3d(path: Path | None = None, *, benchmark: Literal["all", "semantic-8", "reduced-8"] = "all") -> Dataset:
    """path: the folder of .txt and .labels files. benchmark: whose submission files to write."""
    folder = local_copy("semantic3d", path, "*_rgb*.txt", _SOURCE)
    training = []
    for labels in sorted(folder.glob("*_rgb.labels")):
        candidates = (folder / f"{stem}.txt" for stem in (labels.stem, _UNPACKED_AS.get(labels.stem, labels.stem)))
        if scan := next(filter(Path.is_file, candidates), None):
            training.append(_item(scan, labels))
    if 0 < len(training) < _TRAINING_SCANS:
        log.warning("%s has %d of the %d training scans.", path, len(training), _TRAINING_SCANS)

    submission: dict[str, Item] = {}
    for name, scans in _TESTS.items():
        found = {
            f"{file}.labels": _item(scan) for file, stem in scans.items() if (scan := folder / f"{stem}.txt").is_file()
        }
        if benchmark in (name, "all"):
            submission |= found
            if 0 < len(found) < len(scans):
                log.warning("%s has %d of the %d test scans of %s.", path, len(found), len(scans), name)
    return replace(OUTLINE, splits={"train": training}, submission=submission)


def _item(*files: Path) -> Item:
    return Item(Stream(functools.partial(_labelled if len(files) > 1 else _points, *files), files), name=str(files[0]))


def _points(scan: Path) -> Iterator[PointCloud]:
    for chunk in io.chunks(scan):
        if len(chunk.fields) != 4:
            raise DataError(f"{scan}: each row should hold x y z intensity r g b.")
        intensity, *colors = chunk.fields.values()
        fields = {name: values.astype(np.uint8) for name, values in zip(COLOR_FIELDS, colors, strict=True)}
        yield PointCloud(chunk.positions, {"intensity": intensity.astype(np.float32), **fields})


def _labelled(scan: Path, labels: Path) -> Iterator[PointCloud]:
    uneven = DataError(f"{labels} does not have one row for each point of {scan.name}.")
    with labels.open() as file:
        for chunk in _points(scan):
            try:
                with warnings.catch_warnings(action="ignore"):
                    codes = np.loadtxt(file, np.uint8, max_rows=len(chunk), ndmin=1)
            except ValueError as error:
                raise DataError(f"{labels}: {first_line(error)}") from None
            if codes.shape != (len(chunk),):
                raise uneven
            yield PointCloud(chunk.positions, chunk.fields | {LABEL_FIELD: codes})
        if file.read(100).strip():
            raise uneven
