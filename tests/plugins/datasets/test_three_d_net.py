"""On generated files in the published layout."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pyptk
from ptk_datasets.solids import box, lathe
from pyptk import registry
from pyptk.data.sources import read_source
from pyptk.errors import DataError

SHAPES = {"tetra_pak": box((0.07, 0.07, 0.2), (0, 0, 0)), "toilet_paper": lathe([0, 0.06, 0.06, 0], [0, 0, 0.1, 0.1])}


@pytest.fixture
def copy(save_mesh, make_frame):
    for name, triangles in SHAPES.items():
        for number in range(2):
            save_mesh(f"3dnet/Cat10_ModelDatabase/{name}/{number:x}a.ply", [triangles * [1, 1, 1 + number]])
    Path("3dnet/Cat10_ModelDatabase/tetra_pak/metainfo.xml").write_text("<a><classname>milk carton</classname></a>")
    broken = "ply\nformat ascii 1.0\nelement vertex 1\nproperty float x\nproperty float y\nproperty float z\n"
    broken += "element face 1\nproperty list uchar int vertex_indices\nend_header\n0 0 0\n3 0 1 2\n"
    Path("3dnet/Cat10_ModelDatabase/tetra_pak/bad.ply").write_text(broken)

    tests = Path("3dnet/Cat10_TestDatabase")
    for folder in ("pcd_binary", "annotation"):
        (tests / folder).mkdir(parents=True)
    header = b"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 320\nHEIGHT 240\nDATA binary\n"
    for name, triangles in zip(("milk carton", "Toilet Paper"), SHAPES.values(), strict=True):
        points, _ = make_frame([triangles + np.array([0, 0.7, 0]), box((0.04, 0.04, 0.04), (0.2, 0.9, 0))])
        (tests / f"pcd_binary/{name[0]}.pcd").write_bytes(header + points.astype("<f4").tobytes())
        (tests / f"annotation/{name[0]}.anno").write_bytes(f"1 2 3 4 {name}\r\nmore\n".encode())
    (tests / "pcd_binary/cut.pcd").write_bytes(header + bytes(100))
    (tests / "annotation/cut.anno").write_text("1 2 3 4 milk carton")
    (tests / "pcd_binary/unlabelled.pcd").write_bytes(header)
    return Path("3dnet")


def test_frames_get_their_folders_class_and_their_largest_object(copy):
    dataset = registry.datasets.create("3dnet-cat10", path=copy)
    assert list(dataset.classes) == list(SHAPES)
    frames = {Path(item.name).stem: item for item in dataset.splits["test"]}
    assert {name: item.label for name, item in frames.items()} == {
        "T": "toilet_paper",
        "cut": "tetra_pak",
        "m": "tetra_pak",
    }
    assert np.ptp(read_source(frames["m"].source).positions[:, 0]) == pytest.approx(0.07, abs=0.01)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_damaged_files_are_skipped_and_counted(copy, tiny_views, recipe, caplog):
    run = pyptk.train("pointnet2-3dnet", "3dnet-cat10", data=copy, recipe=recipe, overrides=tiny_views)
    for message in ("Skipped 1 of 5 files", "Skipped 1 of 3 files", "Skipped 1 frames with no usable annotation"):
        assert message in caplog.text
    assert (run.scores["test"].count, run.scores["test"].note) == (2, None)
    assert run.scores["val"].note
    assert pyptk.evaluate(run.path) == run.scores["test"]


def test_archives_the_other_folder_name_and_cat200(copy):
    (copy / "Cat10_TestDatabase/pcd_binary").rename(copy / "Cat10_TestDatabase/pcd")
    (copy / "Cat10_ModelDatabase").rename(copy / "Cat200_ModelDatabase")
    for name in ("Cat200_ModelDatabase", "Cat10_TestDatabase"):
        shutil.make_archive(f"zipped/{name}", "zip", copy, name)
    for path in (copy, copy / "Cat200_ModelDatabase", Path("zipped"), Path("zipped/Cat200_ModelDatabase.zip")):
        splits = registry.datasets.create("3dnet-cat200", path=path).splits
        assert (len(splits["train"]), len(splits["test"])) == (5, 3)
    with pytest.raises(DataError, match="Cat60_ModelDatabase"):
        registry.datasets.create("3dnet-cat60", path=copy)


def test_downloading_from_a_mirror(copy, served):
    shutil.make_archive(served.folder / "Cat10_ModelDatabase", "zip", copy, "Cat10_ModelDatabase")
    assert list(registry.datasets.create("3dnet-cat10", mirror=served.url, test=False).splits) == ["train"]
