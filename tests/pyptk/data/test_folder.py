import io
import tarfile
import zipfile
from pathlib import Path

import pytest

from pyptk.data.archives import as_folder
from pyptk.data.classes import choose_classes
from pyptk.data.folder import object_folder
from pyptk.errors import DataError, UsageError


def layout(names):
    for path in (Path("data", name) for name in names.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("0 0 0")
    return {split: [item.label for item in items] for split, items in object_folder(Path("data")).splits.items()}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a/1.xyz a/deep/2.NPY b/1.off README.txt a/.hidden.xyz a/photo.jpg", {"train": ["a", "a", "b"]}),
        ("Train/a/1.xyz validation/a/1.xyz TEST/A/1.xyz", {"train": ["a"], "val": ["a"], "test": ["a"]}),
        ("a/train/1.xyz a/test/1.xyz b/train/1.xyz", {"train": ["a", "b"], "test": ["a"]}),
        ("zip/a/train/1.xyz zip/b/test/1.xyz __MACOSX/zip/a/1.xyz", {"train": ["a"], "test": ["b"]}),
        ("zip/train/a/1.xyz zip/test/a/1.xyz", {"train": ["a"], "test": ["a"]}),
        ("a/train/1.xyz a/test/1.xyz", {"train": ["a"], "test": ["a"]}),
        ("a/1.xyz", {"train": ["a"]}),
        ("bolt.stl nut.obj notes.txt", {"train": ["bolt", "nut"]}),
        ("car/1.xyz train/1.xyz", {"train": ["car", "train"]}),
        ("train/car/1.xyz train/train/1.xyz test/train/1.xyz", {"train": ["car", "train"], "test": ["train"]}),
        ("car/train/1.xyz train/train/1.xyz train/test/1.xyz", {"train": ["car", "train"], "test": ["train"]}),
    ],
)
def test_layouts(names, expected):
    assert layout(names) == expected


@pytest.mark.parametrize("names", ["1.xyz 2.xyz", "train/1.xyz test/2.xyz", "a/photo.jpg"])
def test_a_folder_without_classes_is_explained(names):
    with pytest.raises(DataError, match="a folder for each class"):
        layout(names)


def test_linked_folders_are_followed_but_not_in_circles():
    layout("a/1.xyz")
    Path("data/b").symlink_to("a")
    Path("data/a/loop").symlink_to("..")
    assert layout("") == {"train": ["a", "b"]}


def test_class_specs():
    chosen = choose_classes(["chair", "stool", "table", "a+b"], ["Table", "seat=chair+stool", "a+b"])
    expected = [("table", ("table",)), ("seat", ("chair", "stool")), ("a+b", ("a+b",))]
    assert [(found.name, found.codes) for found in chosen] == expected
    with pytest.raises(UsageError, match="Did you mean chair"):
        choose_classes(["chair"], ["chiar"])
    with pytest.raises(UsageError, match="twice"):
        choose_classes(["chair"], ["chair", "seat=chair"])


def test_a_changed_archive_is_unpacked_again():
    folders = []
    for text in ("old", "newer"):
        with zipfile.ZipFile("data.zip", "w") as archive:
            archive.writestr("a/file", text)
        folders.append(as_folder(Path("data.zip")))
        assert (folders[-1] / "a/file").read_text() == text
    assert not folders[0].exists()


@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "a\\..\\..\\outside", "{here}/outside"])
def test_an_archive_cannot_write_outside_its_folder(name, tmp_path):
    with tarfile.open("data.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo(name.format(here=tmp_path)), io.BytesIO())
    with pytest.raises(DataError, match="points outside"):
        as_folder(Path("data.tar"))
    assert not list(tmp_path.rglob("*outside"))
