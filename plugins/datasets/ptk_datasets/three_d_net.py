"""3DNet (Wohlkinger et al. 2012): CAD models to render, and real frames of one object on a table to test on."""

import functools
import logging
from pathlib import Path
from xml.etree import ElementTree

from pyptk import Dataset, Item, PointCloud, io
from pyptk.data.archives import as_folder
from pyptk.data.download import Remote, download
from pyptk.data.folder import label_key
from pyptk.data.views.tabletop import find_objects
from pyptk.errors import DataError, listed

log = logging.getLogger("pyptk.3dnet")

_TOKENS = {
    "Cat10_ModelDatabase": "7GrnwJlDQrajFTo",
    "Cat10_TestDatabase": "6XkgKCAmpUyznnP",
    "Cat60_ModelDatabase": "uGarwrExmIjlwwP",
    "Cat60_TestDatabase": "GYAseQVDSslZ82A",
    "Cat200_ModelDatabase": "9ngYbr00uFvEThj",
}
_ANNOTATION_BOX_TOKENS = 4


def _open(
    models: str, frames: str, path: Path | None = None, *, test: bool = True, mirror: str | None = None
) -> Dataset:
    """path: a folder that holds the published archives, unpacked or not. Without one, they are downloaded.

    test: whether to use the real frames, which are nearly 4 GB.
    mirror: a web folder with the archives under their published names, to use in place of the public host.
    """
    meshes = _database(models, path, mirror)
    if meshes is None:
        raise DataError(f"{path} holds neither {models} nor {models}.zip.")
    folders = [folder for folder in io.children(meshes) if any(folder.glob("*.ply"))]
    splits = {"train": [Item(file, folder.name) for folder in folders for file in sorted(folder.glob("[!.]*.ply"))]}
    if test and (scenes := _database(frames, path, mirror)):
        splits["test"] = _frames(scenes, folders)
    elif test:
        log.warning("%s holds no %s, so there is no test split.", path, frames)
    return Dataset(splits=splits, classes=[folder.name for folder in folders], pose="any", skip_damaged=True)


cat10 = functools.partial(_open, "Cat10_ModelDatabase", "Cat10_TestDatabase")
cat60 = functools.partial(_open, "Cat60_ModelDatabase", "Cat60_TestDatabase")
cat200 = functools.partial(_open, "Cat200_ModelDatabase", "Cat10_TestDatabase")


def _database(name: str, path: Path | None, mirror: str | None) -> Path | None:
    def verify(folder: Path) -> None:
        if not (folder / name).is_dir():
            raise DataError(f"the archive has no folder {name}")

    if path is None:
        public = f"https://data.acin.tuwien.ac.at/index.php/s/{_TOKENS[name]}/download"
        remote = Remote(f"{mirror.rstrip('/')}/{name}.zip" if mirror else public, name=f"{name}.zip")
        return download([remote], verify) / name
    # Users pass the folder that holds both databases, or one of them.
    for holder in (path.parent, path) if path.name.startswith("Cat") and "Database" in path.name else (path,):
        for candidate in (holder / name, holder / f"{name}.zip"):
            if candidate.exists():
                folder = as_folder(candidate)
                return folder / name if (folder / name).is_dir() else folder
    return None


def _frames(database: Path, class_folders: list[Path]) -> list[Item]:
    """A frame that lacks a usable annotation is counted here, and a damaged one when it is read."""
    labels = {_spoken(folder.name): folder.name for folder in class_folders}
    labels |= {_spoken(name): folder.name for folder in class_folders if (name := _annotated_name(folder))}
    clouds = sorted(database.glob("pcd_binary/[!.]*.pcd")) or sorted(database.glob("pcd/[!.]*.pcd"))
    items, unlabelled = [], []
    for cloud in clouds:
        annotation = database / "annotation" / f"{cloud.stem}.anno"
        text = annotation.read_text(encoding="utf-8-sig", errors="replace") if annotation.is_file() else ""
        if name := " ".join(text.partition("\n")[0].split()[_ANNOTATION_BOX_TOKENS:]):
            items.append(Item(functools.partial(_largest_object, cloud), labels.get(_spoken(name), name), str(cloud)))
        else:
            unlabelled.append(cloud.name)
    if unlabelled:
        log.warning("Skipped %d frames with no usable annotation: %s.", len(unlabelled), listed(unlabelled, 3))
    return items


def _annotated_name(folder: Path) -> str | None:
    """What the annotations call the class, which may not be its folder's name."""
    try:
        return next((element.text for element in ElementTree.parse(folder / "metainfo.xml").iter("classname")), None)
    except (OSError, ElementTree.ParseError):
        return None


def _spoken(name: str) -> str:
    return " ".join(label_key(name).replace("_", " ").split())


def _largest_object(path: Path) -> PointCloud:
    points = io.read(path).positions
    objects = find_objects(points).objects
    if not objects:
        raise DataError("Nothing was found on the table.")
    return PointCloud(points[objects[0]])
