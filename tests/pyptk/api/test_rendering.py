import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh

import pyptk
from ptk_datasets.solids import box
from pyptk.data import transforms
from pyptk.data.folder import object_folder
from pyptk.errors import DataError, UsageError

BRICK = [box((30, 20, 10), (100, 0, 0))]


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*.ply")}


def test_every_mesh_format_gives_the_same_views(save_mesh):
    for suffix in ("off", "ply", "obj", "STL", "glb"):
        save_mesh(f"cad/{suffix}.{suffix}", BRICK)
    assert pyptk.render("cad", views=30, points=200, units="mm", noise=0)["views"] == 150
    spreads = [
        np.mean([transforms.spread(pyptk.read(path).positions) for path in folder.iterdir()])
        for folder in Path("views").glob("*/")
    ]
    np.testing.assert_allclose(spreads, [0.0105] * 5, rtol=0.1)


def test_a_gltf_scene_is_rendered_with_its_parts_in_place():
    scene = trimesh.Scene()
    for x in (0, 10):
        scene.add_geometry(trimesh.creation.box(), transform=trimesh.transformations.translation_matrix([x, 0, 0]))
    scene.export("pair.glb")
    pyptk.render("pair.glb", views=10)
    assert max(np.ptp(pyptk.read(path).positions, axis=0).max() for path in Path("views/pair").iterdir()) > 8


def test_classes_are_balanced_splits_are_kept_and_names_do_not_collide(save_mesh):
    for number, name in enumerate(("a/train/x.off", "a/train/x.stl", "a/test/x.off", "b/train/X.off")):
        save_mesh(f"cad/{name}", [box((1, 2, 3 + number), (0, 0, 0))])
    pyptk.render("cad", views=3, points=50)
    folders = [name.rpartition("/")[0] for name in files("views")]
    assert {name: folders.count(name) for name in folders} == {"train/a": 6, "train/b": 6, "test/a": 3}
    assert len(set(json.loads(Path("views/pyptk-views.json").read_text())["meshes"].values())) == 4


def test_views_follow_the_seed(save_mesh):
    save_mesh("brick.off", BRICK)
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        pyptk.render("brick.off", output=name, views=2, seed=seed)
    assert files("a") == files("b") != files("c")


def test_only_views_are_ever_replaced(save_mesh):
    save_mesh("cad/brick.off", BRICK)
    pyptk.render("cad", views=3)
    with pytest.raises(UsageError, match="--overwrite"):
        pyptk.render("cad", views=2)
    pyptk.render("cad", views=2, overwrite=True)
    assert len(files("views")) == 2
    shutil.copy("cad/brick.off", "views/brick/mine.off")
    for output, cause in (("views", "mine.off"), ("cad", "Inside"), ("cad/out", "Inside"), (".", "you are in")):
        with pytest.raises(UsageError, match=cause):
            pyptk.render("cad", output=output, overwrite=True)
    assert Path("views/brick/mine.off").exists()


def test_a_failure_leaves_the_old_views_and_nothing_else(save_mesh):
    save_mesh("cad/brick.off", BRICK)
    pyptk.render("cad", views=2)
    before = files("views")
    with pytest.raises(DataError, match=r"brick\.off.*smaller than a pixel"):
        pyptk.render("cad", overwrite=True, units="mm", intrinsics="5,5,5,5", distance="30,30")
    Path("cad/broken.off").write_text("OFF\n3 1 0\n0 0 0\n")
    with pytest.raises(DataError, match=r"broken\.off"):
        pyptk.render("cad", overwrite=True)
    assert files("views") == before
    assert {path.name for path in Path().iterdir()} <= {"cad", "views", ".cache"}


def test_rendering_needs_meshes_and_no_torch(objects, save_mesh, python):
    with pytest.raises(DataError, match="no meshes"):
        pyptk.render(objects)
    save_mesh("brick.off", BRICK)
    assert python("import pyptk, sys; pyptk.render('brick.off', views=1); print('torch' in sys.modules)") == "False"


def test_views_beside_their_meshes_are_no_class_and_views_as_a_split_are_known(save_mesh, make_object):
    for number, name in enumerate("ab"):
        save_mesh(f"cad/{name}.off", [box((1, 2, 3 + number), (0, 0, 0))])
    pyptk.render("cad/a.off", output="cad/views", views=1)
    assert pyptk.render("cad", output="data/train", views=1, units="mm")["classes"] == ["a", "b"]
    Path("data/test/a").mkdir(parents=True)
    np.save("data/test/a/real.npy", make_object("ball", 0))
    dataset = object_folder(Path("data"))
    assert (dataset.pose, dataset.units, len(dataset.splits["train"])) == ("any", "m", 2)
