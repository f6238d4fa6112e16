"""From meshes to names for what a synthetic depth camera sees on a table."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import pyptk
from ptk_datasets.solids import box, lathe
from pyptk.contracts.config import Config
from pyptk.data.folder import object_folder
from pyptk.errors import DataError, UsageError
from pyptk.tasks import Classification
from pyptk.tasks.classification.task import SAME_MESHES

CONE = lathe([0, 50, 0], [0, 0, 120])
PARTS = {"brick": box((160, 80, 50), (0, 0, 0)), "cone": CONE, "small cone": CONE * 0.55}
"""In millimetres. The cones differ in size alone."""
LENS = (262.5, 262.5, 159.5, 119.5)


@pytest.fixture(scope="module")
def cad(tmp_path_factory, save_mesh):
    folder = tmp_path_factory.mktemp("cad")
    for name, triangles in PARTS.items():
        save_mesh(folder / f"{name}.stl", [triangles])
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory, cad, tiny_views):
    settings = tiny_views | {"train.steps": 200, "samples.camera.pose": "upright"}
    return pyptk.train("pointnet2-3dnet", cad, units="mm", overrides=settings, output=tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def frame(make_frame):
    return make_frame([part / 1000 + [x, 0.75, 0] for part, x in zip(PARTS.values(), (-0.25, 0, 0.2), strict=True)])


def labels(found):
    return [one.label for one in found]


def test_parts_that_differ_only_in_size_are_told_apart(run):
    scores = run.scores["val"]
    assert scores.overall_accuracy > 0.9
    assert (scores.note, scores.unit) == (SAME_MESHES, "views")
    assert pyptk.evaluate(run.path) == scores


def test_objects_on_a_table_are_found_and_named(run, frame):
    points, truth = frame
    found = pyptk.load(run.path).predict(points, tabletop=True, top=2)
    assert labels(found) == list(PARTS)
    for number, one in enumerate(found):
        assert (truth[one.indices] == number).mean() > 0.95
        np.testing.assert_allclose(one.position, points[one.indices].mean(0), atol=0.005)
        assert (len(one.top), one.top[one.label]) == (2, one.confidence)


def test_every_form_of_a_frame_gives_the_same_objects(run, frame):
    points, predictor = frame[0], pyptk.load(run.path)
    depth = np.nan_to_num(points[:, 2]).reshape(240, 320)
    Image.fromarray(np.round(depth * 1000).astype(np.uint16)).save("mm.PNG")
    Image.fromarray(np.round(depth * 5000).astype(np.uint16)).save("fifths.png")
    np.save("cloud.npy", points)
    expected = predictor.predict(points, tabletop=True)
    for source, options in (
        ("cloud.npy", {}),
        (points.reshape(240, 320, 3), {}),
        (torch.from_numpy(points).float(), {}),
        (points * 1000, {"units": "mm"}),
        (points, {"plane": expected.plane}),
        (points, {"plane": ", ".join(map(str, expected.plane))}),
        (points, {"plane": "cloud.npy"}),
        (points @ np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]]), {}),
        (depth, {"intrinsics": LENS}),
        ("mm.PNG", {"intrinsics": "262.5 262.5 159.5 119.5"}),
        ("fifths.png", {"intrinsics": LENS, "depth_scale": 5000}),
        ("fifths.png", {"intrinsics": LENS, "depth_scale": 0.0002}),
    ):
        found = predictor.predict(source, tabletop=True, **options)
        assert labels(found) == labels(expected)
        assert len(np.setxor1d(found[0].indices, expected[0].indices)) < 0.03 * len(found[0].indices)


def test_one_object_from_memory_wherever_it_is_in_the_image(run, frame):
    predictor, (points, truth) = pyptk.load(run.path), frame
    assert [predictor.predict(points[truth == number]).label for number in range(3)] == list(PARTS)


def test_largest_and_rejection(run, frame):
    predictor = pyptk.load(run.path)
    assert labels(predictor.predict(frame[0], tabletop=True, largest=True)) == ["brick"]
    assert labels(predictor.predict(frame[0], tabletop=True, reject_below=1)) == ["unknown"] * 3
    assert predictor.predict(frame[0][frame[1] == 0], reject_below=1).label == "unknown"


def test_rows_and_tables(run, frame, make_frame):
    Path("frames").mkdir()
    np.save("frames/full.npy", frame[0])
    np.save("frames/empty.npy", make_frame([])[0])
    rows = pyptk.predict(run.path, "frames", tabletop=True, output="out.json")
    assert rows == json.loads(Path("out.json").read_text())
    assert [(row["object"], row["label"], row["top"][0]["label"]) for row in rows] == [
        (number, name, name) for number, name in enumerate(PARTS, start=1)
    ]
    pyptk.predict(run.path, "frames", tabletop=True, output="out.csv")
    with pytest.raises(UsageError, match="one of the inputs"):
        pyptk.predict(run.path, "frames", tabletop=True, plane="out.csv", output="out.csv", overwrite=True)
    written = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [float(row["z"]) for row in written] == [row["position"][2] for row in rows]


def test_mistakes_name_their_cause(run, frame, trained, cad):
    points, predictor = frame[0], pyptk.load(run.path)
    Image.new("RGB", (320, 240)).save("colour.png")
    Image.new("I;16", (320, 240)).save("depth.png")
    Path("cut.png").write_bytes(Path("depth.png").read_bytes()[:60])
    for source, options, cause in (
        (points * 1000, {}, "times larger.*--units"),
        (points * 100, {}, "times larger.*--units"),
        (points, {"units": "mm"}, "far smaller.*--units"),
        (points[:, 2].reshape(240, 320), {"intrinsics": LENS, "depth_scale": 1000}, "far smaller.*--depth-scale"),
        ("depth.png", {}, "--intrinsics"),
        ("depth.png", {"intrinsics": (525, 525, 319.5, 239.5)}, "320 x 240"),
        ("depth.png", {"intrinsics": "525,525"}, "needs more values"),
        ("depth.png", {"intrinsics": LENS}, "no 3D points"),
        ("colour.png", {"intrinsics": LENS}, "16-bit"),
        ("cut.png", {"intrinsics": LENS}, "not a whole PNG"),
        (points, {"plane": "1,2,3"}, "four numbers"),
    ):
        with pytest.raises((DataError, UsageError), match=cause):
            predictor.predict(source, tabletop=True, **options)
    with pytest.raises(UsageError, match="add --tabletop"):
        predictor.predict(points, largest=True)
    with pytest.raises(DataError, match=r"times larger.*--units"):
        predictor.predict(points[frame[1] == 0] * 1000)
    with pytest.raises(DataError, match="add --tabletop"):
        predictor.predict(points)
    assert predictor.predict(cad / "cone.stl").label == "cone"
    with pytest.raises(UsageError, match="whole shapes"):
        pyptk.load(trained.path).predict(points, tabletop=True)


def test_a_view_model_trained_on_whole_clouds_is_refused(objects, tiny_views, frame):
    whole = pyptk.train("pointnet2-3dnet", objects, overrides=tiny_views)
    with pytest.raises(UsageError, match="whole shapes"):
        pyptk.load(whole.path).predict(frame[0], tabletop=True)


def test_a_view_model_is_tuned_on_a_cameras_own_views(run, frame, tiny_views):
    points, truth = frame
    colored = pyptk.PointCloud(points, dict.fromkeys(("red", "green", "blue"), np.arange(len(points)) % 255))
    crops = [pyptk.Item(colored.select(truth == number), name) for number, name in enumerate(PARTS)]
    dataset = pyptk.Dataset(splits={"train": crops})
    tuned = pyptk.train("pointnet2-3dnet", dataset, init_from=run.path, overrides=tiny_views)
    assert tuned.description.features == run.description.features
    assert len(pyptk.load(tuned.path).predict(points, tabletop=True)) == 3


def test_a_cameras_clouds_beside_meshes_are_in_metres(cad, frame, tiny_views):
    points, truth = frame
    meshes = [pyptk.Item(cad / f"{name}.stl", name) for name in PARTS]

    def with_crops(scale):
        crops = [pyptk.Item(points[truth == number] * scale, name) for number, name in enumerate(PARTS)]
        dataset = pyptk.Dataset(splits={"train": meshes, "test": crops})
        return Classification.prepare(dataset, Config(samples={"points": 64, "views": 2, "units": "mm"}))[1]

    assert max(abs(sample.features[0, 0]) for sample in with_crops(1)["test"]) < 2.5
    with pytest.raises(DataError, match="taken in metres"):
        with_crops(1000)


def prepared(folder, **samples):
    return Classification.prepare(object_folder(Path(folder)), Config(samples={"points": 64, **samples}))


def test_a_folder_of_views_is_known_for_one_and_its_units_win(cad):
    pyptk.render(cad, views=10, points=100, units="mm")
    task, splits = prepared("views", units="mm")
    assert task.description.samples["partial"]
    assert 0.01 < task.description.spreads[0] < task.description.spreads[1] < 0.1
    assert (len(splits["train"]), len(splits["val"]), splits["val"].note) == (27, 3, SAME_MESHES)


@pytest.mark.parametrize("rendered", [False, True])
def test_whole_meshes_are_held_out_when_every_class_has_some_to_spare(save_mesh, rendered):
    for name, count in (("a", 4), ("b", 10)):
        for number in range(count):
            save_mesh(f"cad/{name}/{number}.off", [box((1, count, 2 + number), (0, 0, 0))])
    if rendered:
        pyptk.render("cad", views=2, points=64)
    folder = "views" if rendered else "cad"
    _, splits = prepared(folder, views=2)
    assert splits["val"].note is None
    assert np.bincount(splits["train"].labels).tolist() == ([15, 18] if rendered else [18, 18])
    assert prepared(folder, views=2, same_meshes=True)[1]["val"].note == SAME_MESHES


def test_training_views_are_fresh_and_every_vote_is_on_one_view(cad):
    _, splits = prepared(cad, views=5, rotate="none", stretch=0, occlusion=0)

    def shape(split, *key):
        return np.sort(splits[split][key].points[:, 2])

    assert not np.allclose(shape("train", 0, 0), shape("train", 0, 1), atol=1e-4)
    assert not np.allclose(shape("val", 0, 0), shape("val", 1, 0), atol=1e-4)
    np.testing.assert_allclose(shape("val", 0, 0), shape("val", 0, 1), atol=1e-5)


def test_real_size_also_serves_whole_shapes(cad):
    task, splits = prepared(cad, units="mm")
    assert not task.description.samples["partial"]
    large, small = (splits["train"][index, 0].features[0, 0] for index in (1, 2))
    assert (large - small) * task.description.features[0].scale == pytest.approx(-np.log(0.55), abs=0.1)
