"""A user's folder as a dataset."""

import dataclasses
import logging
import unicodedata
from collections import Counter
from pathlib import Path

from pyptk import io
from pyptk.contracts.dataset import SPLITS, Dataset, Item
from pyptk.data.archives import as_folder
from pyptk.data.scenes import receipts
from pyptk.data.views.manifest import Manifest
from pyptk.errors import DataError, listed

log = logging.getLogger(__name__)

_SPLIT_FOLDERS = {
    **{split: split for split in SPLITS},
    "training": "train",
    "eval": "val",
    "valid": "val",
    "validation": "val",
    "testing": "test",
}
ONLY_CATEGORY = "object"
_LAS_SUFFIXES = (".las", ".laz")
_NOTE_SUFFIXES = (".txt", ".csv", ".tsv", ".asc")
_NOTES = ("readme", "license", "licence", "notes")


def object_folder(path: Path, *, flat_class: str | None = None) -> Dataset:
    """DIR/<class>/*, with optional train, val and test folders above or below the class.

    Files outside such a split are training data. In a flat folder of meshes, each mesh is a class, unless all
    files there are of `flat_class`, as labelled objects are. `path` may be an archive.
    """
    root = _unwrapped(as_folder(path))
    folders = [folder for folder in io.children(root) if folder.is_dir()]
    # Views that were rendered beside their meshes are no class of them.
    strays = {folder for folder in folders if folder.name.lower() not in _SPLIT_FOLDERS and Manifest.of(folder)}
    if strays:
        log.info("Taken for rendered views, and left out: %s.", listed(sorted(strays)))
    files = [file for file in io.files_under(root) if strays.isdisjoint(file.parents)]
    files = _without_predictions(files) if flat_class else files
    tops = {file.relative_to(root).parts[0].lower() for file in files if file.parent != root}
    has_classes = not tops <= _SPLIT_FOLDERS.keys()
    located = [
        (file, *_locate(file.relative_to(root).parts[:-1], has_classes)) for file in files if io.is_readable(file)
    ]
    if not any(label for _, _, label in located):
        kept = (one for one in located if flat_class or one[0].suffix.lower() in io.MESH_SUFFIXES)
        located = [(file, split, flat_class or file.stem) for file, split, _ in kept]
    objects = [(file, split, label) for file, split, label in located if label]
    if not objects:
        raise DataError(
            f"{path}: no objects were found. Make a folder for each class, such as {path / 'chair'}, "
            f"with files of these kinds: {' '.join(io.SUFFIXES)}."
        )
    used = {file for file, _, _ in objects}
    if unused := Counter(file.suffix or file.name for file in files if file not in used):
        kinds = listed(f"{count} {suffix}" for suffix, count in unused.most_common())
        log.warning("%s: left out files of other formats, or in no class's folder: %s.", path, kinds)

    splits: dict[str, list[Item]] = {}
    spellings: dict[str, str] = {}
    for file, split, label in sorted(objects, key=lambda found: SPLITS.index(found[1])):
        splits.setdefault(split, []).append(Item(file, spellings.setdefault(label_key(label), label)))
    dataset = Dataset(splits=splits)
    for manifest in filter(None, map(Manifest.of, (*sorted(set(folders) - strays), root))):
        dataset = manifest.applied_to(dataset)
    return dataset


def part_folder(path: Path) -> Dataset:
    """As `object_folder`, with a folder for each category, or none if there is only one."""
    return dataclasses.replace(object_folder(path, flat_class=ONLY_CATEGORY), task="parts")


def scene_folder(path: Path) -> Dataset:
    """Files at any depth, with optional train, val and test folders. `path` may be an archive, or one file."""
    if path.is_file() and io.is_readable(path):
        return Dataset(task="scenes", splits={"train": [Item(path)]})
    root = as_folder(path)
    files = _without_predictions(without_sidecars(list(filter(io.is_readable, io.files_under(root)))))
    if not files:
        raise DataError(f"{path}: no files of these kinds were found: {' '.join(io.SUFFIXES)}.")
    splits: dict[str, list[Item]] = {}
    for file in files:
        named = (_SPLIT_FOLDERS.get(name.lower()) for name in file.relative_to(root).parts[:-1])
        splits.setdefault(next(filter(None, named), "train"), []).append(Item(file))
    return Dataset(task="scenes", splits=splits)


def _without_predictions(files: list[Path]) -> list[Path]:
    if predicted := set(filter(receipts.is_prediction, files)):
        files = [file for file in files if file not in predicted] or files
        fate = "they are all that there is" if files[0] in predicted else "they are left out"
        log.warning("A model labelled %s; %s.", listed(sorted(predicted), 3), fate)
    return files


def without_sidecars(files: list[Path]) -> list[Path]:
    """Beside LAS tiles, a table that holds no 3D points is a note or an index. A readme is one anywhere."""
    has_las = any(file.suffix.lower() in _LAS_SUFFIXES for file in files)

    def is_sidecar(file: Path) -> bool:
        if file.suffix.lower() not in _NOTE_SUFFIXES or not (has_las or file.stem.lower() in _NOTES):
            return False
        try:
            return bool(next(io.chunks(file)).positions.shape[1] != 3)
        except DataError:
            return True

    if sidecars := list(filter(is_sidecar, files)):
        log.info("Taken for notes, and left out: %s.", listed(sidecars, 3))
    return [file for file in files if file not in sidecars]


def label_key(label: object) -> str:
    """Labels that differ only in letter case, or in how an accent is encoded, are one label."""
    return unicodedata.normalize("NFC", str(label)).strip().casefold()


def _locate(folders: tuple[str, ...], among_classes: bool) -> tuple[str, str | None]:
    """The split and the class of a file below these folders. Beside "car", a folder "train" of files is a class."""
    splits = [_SPLIT_FOLDERS.get(name.lower()) for name in folders[:2]]
    if len(splits) == 2 and splits[1] and (not splits[0] or folders[1].lower() == "test"):
        return splits[1], folders[0]
    if splits and splits[0] and (len(folders) > 1 or not among_classes):
        return splits[0], folders[1] if len(folders) > 1 else None
    return "train", folders[0] if folders else None


def _unwrapped(folder: Path) -> Path:
    """Step into the lone folder that an archive wraps its contents in, unless that is a class or a split."""
    inner = [path for path in io.children(folder) if path.is_dir()]
    if (
        (folder / io.VIEWS_MANIFEST).exists()
        or len(inner) != 1
        or inner[0].is_symlink()
        or inner[0].name.lower() in _SPLIT_FOLDERS
    ):
        return folder
    if Manifest.of(inner[0]) and any(map(io.is_readable, io.children(folder))):
        return folder
    below = [path for path in io.children(inner[0]) if path.is_dir()]
    splits = [path for path in below if path.name.lower() in _SPLIT_FOLDERS]
    holds_classes = len(below) > len(splits) or any(path.is_dir() for split in splits for path in io.children(split))
    return _unwrapped(inner[0]) if holds_classes else folder
