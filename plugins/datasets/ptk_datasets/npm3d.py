"""Paris-Lille-3D (Roynard et al. 2018) in its 10-class benchmark, whose test clouds have no public labels."""

import logging
from dataclasses import replace
from pathlib import Path

from ptk_datasets.local import local_copy
from pyptk import Dataset, Item

log = logging.getLogger("pyptk.npm3d")

CLASSES = ("ground", "building", "pole", "bollard", "trash can", "barrier", "pedestrian", "car", "natural")
OUTLINE = Dataset(task="scenes", splits={}, classes=CLASSES, codes=range(1, len(CLASSES) + 1), up="z", units="m")
_CLOUDS = {
    "training_10_classes": ("Lille1_1", "Lille1_2", "Lille2", "Paris"),
    "test_10_classes": ("ajaccio_2", "ajaccio_57", "dijon_9"),
}
_SOURCE = "Get training_10_classes and test_10_classes from https://npm3d.fr/paris-lille-3d"


def npm3d(path: Path | None = None) -> Dataset:
    """path: a folder or an archive that holds training_10_classes, test_10_classes or both."""
    top = local_copy("npm3d", path, "*_10_classes", _SOURCE)
    found = []
    for folder, names in _CLOUDS.items():
        found.append([file for name in names if (file := top / folder / f"{name}.ply").is_file()])
        if 0 < len(found[-1]) < len(names):
            log.warning("%s has %d of the %d clouds of %s.", path, len(found[-1]), len(names), folder)
    training, test = found
    submission = {f"{file.stem}.txt": Item(file) for file in test}
    return replace(OUTLINE, splits={"train": [Item(file) for file in training]}, submission=submission)
