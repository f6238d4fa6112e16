import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import pyptk
from pyptk.errors import DataError, SomeFailedError, UsageError


@pytest.fixture(scope="module")
def predictor(trained):
    return pyptk.load(trained.path)


def test_every_kind_of_input_gives_the_same(predictor, make_object):
    points = make_object("disc", 999, count=500)
    np.savetxt("disc.xyz", points)
    holed = np.insert(points, [0, 7], np.nan, axis=0)
    expected = predictor.predict(points)
    assert sum(expected.probabilities.values()) == pytest.approx(1)
    for source in (
        "disc.xyz",
        Path("disc.xyz"),
        pyptk.PointCloud(points),
        torch.tensor(points),
        points.tolist(),
        holed,
    ):
        assert predictor.predict(source) == expected
    assert predictor.predict(points * 1000 + 5e6).confidence == pytest.approx(expected.confidence, abs=1e-3)
    exported = points[:, [0, 2, 1]] * (1, 1, -1)
    assert predictor.predict(exported, up="y").confidence == pytest.approx(expected.confidence)
    assert predictor.predict(points, seed=1) != expected != predictor.predict(points, votes=5)


def test_answers_do_not_depend_on_order_or_batching(predictor, objects):
    files = sorted(objects.glob("*/*"))
    together = {row["path"]: row["confidence"] for row in pyptk.predict(predictor, files[::-1], votes=3)}
    for file in files[::7]:
        assert predictor.predict(file, votes=3).confidence == pytest.approx(together[str(file)], abs=1e-5)


def test_scores_equal_a_rescoring_of_the_predictions(trained, objects):
    scores = pyptk.evaluate(trained.path, split="train", votes=1, up="x")
    names, confusion = list(scores.per_class), np.zeros((3, 3), int)
    for row in pyptk.predict(trained.path, objects, votes=1, up="x"):
        confusion[names.index(Path(row["path"]).parent.name), names.index(row["label"])] += 1
    assert scores.confusion == confusion.tolist()
    assert scores.overall_accuracy < 1


def test_objects_seen_in_training_are_not_scored(trained, objects, make_object):
    shutil.copy(trained.model_path, "alone.safetensors")
    shutil.copytree(objects, "copy")
    assert pyptk.evaluate("alone.safetensors", "copy") == pyptk.evaluate(trained.path) == trained.scores["val"]
    np.save("copy/rod/new.npy", make_object("rod", 999))
    assert pyptk.evaluate("alone.safetensors", "copy").count == trained.scores["val"].count + 1
    with pytest.raises(UsageError, match="Name the dataset"):
        pyptk.evaluate("alone.safetensors")


def test_classes_are_matched_by_name(predictor, make_object, caplog):
    for label, kind in {"ROD": "rod", "cube": "ball"}.items():
        Path("new", label).mkdir(parents=True)
        np.save(f"new/{label}/1.npy", make_object(kind, 999))
    scores = pyptk.evaluate(predictor, "new")
    assert (scores.split, scores.confusion) == ("all", [[0, 0, 0], [0, 0, 0], [0, 0, 1]])
    assert "model lacks: cube" in caplog.text


@pytest.mark.parametrize("size", [1, 2, 7])
def test_tiny_clouds(predictor, size):
    assert np.isfinite(predictor.predict(np.random.default_rng(0).random((size, 3))).confidence)


def test_one_bad_file_does_not_stop_the_rest(predictor, objects):
    Path("bad.xyz").write_text("nothing")
    with pytest.raises(SomeFailedError, match="2 of 14") as caught:
        pyptk.predict(predictor, ["bad.xyz", objects / "rod", "absent.xyz"], output="out")
    assert [row["label"] for row in caught.value.results] == ["rod"] * 12
    assert len(Path("out/predictions.csv").read_text().splitlines()) == 13
    with pytest.raises(DataError, match=r"bad\.xyz"):
        predictor.predict("bad.xyz")


def test_output_never_replaces_what_it_should_not(predictor, objects):
    shutil.copy(objects / "rod/0.xyz", "rod.csv")
    rows = pyptk.predict(predictor, "rod.csv", output="new/out.json")
    assert json.loads(Path("new/out.json").read_text()) == rows
    with pytest.raises(UsageError, match="--overwrite"):
        pyptk.predict(predictor, "rod.csv", output="new/out.json")
    with pytest.raises(UsageError, match="one of the inputs"):
        pyptk.predict(predictor, "rod.csv", output="new/../rod.csv", overwrite=True)


def test_the_demo_leaves_pictures_and_a_labelled_tile():
    objects, scene = pyptk.demo(minutes=0.01)
    assert all(done.picture.read_bytes().startswith(b"\x89PNG") for done in (objects, scene))
    assert objects.prediction["label"] == pyptk.load(objects.run.path).predict(objects.prediction["path"]).label
    assert pyptk.info("ptk-demo/scene.laz")[0]["classes"] == scene.prediction["classes"]
