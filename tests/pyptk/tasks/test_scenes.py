import json
import logging
import shutil
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
from safetensors.torch import load_file

import pyptk
from pyptk.contracts.config import Config
from pyptk.data.folder import scene_folder
from pyptk.data.scenes import blocks
from pyptk.engine.trainer import Trainer
from pyptk.errors import DataError, SomeFailedError, UsageError
from pyptk.io import edits
from pyptk.tasks import Scenes, collate
from pyptk.tasks.scenes import labelling
from pyptk.tasks.scenes.targets import is_held_out


@pytest.fixture(scope="module")
def predictor(trained_on_tiles):
    return pyptk.load(trained_on_tiles.path)


@pytest.fixture
def tile(tiles):
    return laspy.read(tiles / "test/c.laz")


@pytest.fixture(scope="module")
def labels(predictor, tiles):
    return predictor.predict(tiles / "test/c.laz").labels


def saved(las, name):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    las.write(name)
    return Path(name)


def codes(path):
    return np.array(laspy.read(path).classification)


def test_it_learns_and_scores_every_original_point(trained_on_tiles, predictor, tile, labels):
    scores = trained_on_tiles.scores["test"]
    assert predictor.classes == ["1", "2", "3", "5", "6"]
    assert scores.overall_accuracy > 0.85
    assert scores.count == len(tile.points)
    assert scores.overall_accuracy == np.mean(labels == tile.classification)
    assert pyptk.evaluate(trained_on_tiles.path).confusion == scores.confusion


def test_only_the_classes_change(predictor, tiles, tile, labels):
    (row,) = pyptk.predict(predictor, tiles / "test", output="out")
    written = laspy.read("out/c.laz")
    assert np.array_equal(written.classification, labels)
    assert row["changed"] == (labels != tile.classification).sum()
    written.classification = tile.classification
    assert written.points.array.tobytes() == tile.points.array.tobytes()


def test_a_field_of_its_own_with_confidence(predictor, tiles, tile, labels):
    pyptk.predict(predictor, tiles / "test/c.laz", output="out.las", field="label", confidence=True)
    written = laspy.read("out.las")
    assert np.array_equal(written.classification, tile.classification)
    assert np.array_equal(written["label"], labels)
    right = labels == tile.classification
    assert 1 >= written["confidence"][right].mean() > written["confidence"][~right].mean() > 0.2
    assert pyptk.evaluate(predictor, "out.las", label_field="label").overall_accuracy == 1


@pytest.mark.parametrize("shift", [(5e6, -3e6, 0), (0.37, 11.11, 2000)])
def test_a_moved_or_raised_tile_gets_the_same_labels(predictor, tile, labels, shift):
    tile.header.offsets = tile.points.offsets = tile.header.offsets + shift
    moved = saved(tile, "moved.laz")
    assert pyptk.info(moved)[0]["min"][0] == pytest.approx(500_000 + 120 + shift[0], abs=1)
    assert np.array_equal(predictor.predict(moved).labels, labels)


def test_feet_and_another_intensity_scale_agree_as_well_as_two_seeds(predictor, tiles, tile, labels):
    two_seeds = np.mean(predictor.predict(tiles / "test/c.laz", seed=1).labels == labels)
    header = laspy.LasHeader(point_format=6)
    header.scales, header.offsets = np.full(3, 0.001), tile.header.offsets / 0.3048
    header.add_crs(pyproj.CRS(2222))
    feet = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(tile.points), header=header))
    feet.xyz, feet.intensity = tile.xyz / 0.3048, tile.intensity * 7 + 100
    feet.return_number, feet.number_of_returns = tile.return_number, tile.number_of_returns
    assert np.mean(predictor.predict(saved(feet, "new/feet.laz")).labels == labels) > two_seeds - 0.005

    saved(tile, "new/unknown.laz")
    with pytest.raises(SomeFailedError, match=r"unknown\.laz: it states no units.*--units") as raised:
        pyptk.predict(predictor, "new", output="out")
    assert len(raised.value.results) == 1
    pyptk.predict(predictor, "new", output="both", units="m")
    assert np.array_equal(codes("both/feet.laz"), codes("out/feet.laz"))


@pytest.mark.parametrize("order", ["as saved", "shuffled"])
def test_labels_do_not_depend_on_the_tiles(predictor, make_survey, monkeypatch, order):
    las = laspy.read(make_survey("long.laz", range(9), range(1)))
    if order == "shuffled":
        las.points = las.points[np.random.default_rng(0).permutation(len(las.points))]
    path = saved(las, "long.laz")
    monkeypatch.setattr(edits, "CHUNK_POINTS", 4000)
    whole = predictor.predict(path)

    seen, label = [], labelling.Labeller._label
    monkeypatch.setattr(labelling.Labeller, "_label", lambda self, tile, *rest: seen.append(label(self, tile, *rest)))
    monkeypatch.setattr(labelling, "_BYTES_PER_VOXEL", 170_000)
    cut = predictor.predict(path)
    assert len(seen) > 2
    assert np.array_equal(cut.labels, whole.labels)
    assert np.allclose(cut.confidence, whole.confidence, atol=2e-3)


def test_adjoining_files_have_no_seam_and_repeat_scans_lend_nothing(predictor, make_survey):
    whole = laspy.read(make_survey("whole.laz", range(3), range(2)))
    west = np.asarray(whole.x) < 500_030
    for name, part in (("west", west), ("east", ~west)):
        saved(laspy.LasData(whole.header, whole.points[part]), f"cut/{name}.laz")
    # West starts with the whole file's first point, so their grids coincide.
    assert west[0]
    expected, alone = predictor.predict("whole.laz").confidence[west], predictor.predict("cut/west.laz").confidence
    together, _ = predictor.predict_each(["cut/west.laz", "cut/east.laz"])
    edge = np.asarray(whole.x)[west] > 500_028
    assert np.abs(together.confidence - expected)[edge].mean() < 0.7 * np.abs(alone - expected)[edge].mean()

    east = pyptk.read("cut/east.laz")
    east.positions[-1, 0] = 500_010
    assert not np.array_equal(next(predictor.predict_each(["cut/west.laz", east])).confidence[edge], alone[edge])
    _, reordered = predictor.predict_each(["cut/east.laz", "cut/west.laz"])
    assert np.array_equal(reordered.confidence, together.confidence)
    overlapping, _ = predictor.predict_each(["cut/west.laz", "whole.laz"])
    assert np.array_equal(overlapping.confidence, alone)


def test_which_input_classes_are_kept(predictor, tile):
    tile.classification[:40] = np.repeat([7, 64, 12, 6], 10)
    tile.withheld[30:40] = 1
    path = saved(tile, "in.laz")
    (row,) = pyptk.predict(predictor, path, output="default.laz")
    assert row["kept"] == {"6": 10, "7": 10, "64": 10}
    assert 12 not in codes("default.laz")
    pyptk.predict(predictor, path, output="asked.laz", keep_classes="12, 3")
    assert {7, 12, 64} & set(codes("asked.laz")) == {12}
    assert (codes("asked.laz")[tile.classification == 3] == 3).all()
    assert pyptk.predict(predictor, path, output="none.laz", keep_classes="none")[0]["kept"] == {"6": 10}
    with pytest.raises(UsageError, match="keep_classes"):
        pyptk.predict(predictor, path, output="wrong.laz", keep_classes="water")


def test_skip_existing_skips_only_what_this_model_made_from_this_input(predictor, tile):
    tile.points = tile.points[:500]
    path = saved(tile, "in/a.laz")

    def skipped(**options):
        return pyptk.predict(predictor, "in", output="out", skip_existing=True, **options)[0].get("skipped", False)

    assert (skipped(), skipped()) == (False, True)
    with pytest.raises(SomeFailedError, match="--overwrite"):
        skipped(votes=3)
    tile.intensity[0] += 1
    tile.write(path)
    assert (skipped(overwrite=True), skipped(overwrite=True)) == (False, True)
    shutil.copy(path, "out/a.laz")
    assert not skipped(overwrite=True)


def test_bad_empty_and_tiny_files_do_not_stop_a_folder(predictor, tiles, tile):
    for count in (0, 1, 3):
        saved(laspy.LasData(tile.header, tile.points[:count]), f"in/{count}.laz")
    Path("in/cut.laz").write_bytes((tiles / "test/c.laz").read_bytes()[:-3000])
    Path("in/plain.xyz").write_text("1 2 3\n4 5 6\n")
    with pytest.raises(SomeFailedError, match=r"(?s)cut\.laz.*plain\.xyz: it has no intensity") as raised:
        pyptk.predict(predictor, "in", output="out")
    assert [row["points"] for row in raised.value.results] == [0, 1, 3]
    assert sorted(path.name for path in Path("out").glob("[!.]*")) == ["0.laz", "1.laz", "3.laz"]
    assert not list(Path("out").glob(".*partial"))


def test_inputs_are_never_replaced(predictor, tile):
    path = saved(tile, "in/a.laz")
    for output in (path, "in"):
        with pytest.raises(UsageError, match="never changed"):
            pyptk.predict(predictor, path, output=output, overwrite=True)
    saved(tile, "in/checked/a.laz")
    with pytest.raises(UsageError, match="never changed"):
        pyptk.predict(predictor, "in", output="in/checked", overwrite=True)


def test_outputs_and_notes_inside_a_folder_are_neither_inputs_nor_truth(predictor, tile, labels):
    saved(tile, "in/a.laz")
    Path("in/index.csv").write_text("tile,date\na,2026\n")
    for _ in range(2):
        assert len(pyptk.predict(predictor, "in", output="in/labelled", overwrite=True)) == 1
    assert pyptk.evaluate(predictor, "in").overall_accuracy == np.mean(labels == tile.classification)


def test_a_model_writes_the_field_that_it_learned(tile, tiny_scenes):
    tile.user_data = tile.classification == 6
    settings = tiny_scenes | {"train.steps": 2, "samples.varied": 0}
    run = pyptk.train("convpoint-seg", saved(tile, "a.laz"), label_field="user_data", overrides=settings)
    again = pyptk.train("convpoint-seg", "a.laz", init_from=run.path, overrides=settings)
    pyptk.predict(again.path, "a.laz", output="out.laz")
    assert np.array_equal(codes("out.laz"), tile.classification)
    assert np.array_equal(laspy.read("out.laz").user_data, pyptk.load(again.path).predict("a.laz").labels)


def test_unclassified_tiles_are_left_out(tiles, tile, caplog):
    shutil.copytree(tiles / "train", "data/train")
    for code, name in enumerate(("data/test/raw.laz", "data/train/raw.laz")):
        tile.classification[:] = code
        saved(tile, name)
    task, splits = Scenes.prepare(scene_folder(Path("data")), Config(samples={"varied": 0}))
    assert (len(task.description.digests()), "test" in splits) == (2, False)
    assert caplog.text.count("Not classified") == 2


def test_millimetres_are_not_taken_for_metres(predictor, tiles, labels):
    cloud = pyptk.read(tiles / "test/c.laz")
    cloud.positions *= 1000
    with pytest.raises(DataError, match="--units"):
        predictor.predict(cloud)
    assert np.array_equal(predictor.predict(cloud, units="mm").labels, labels)


def test_rows_without_a_position_and_strays(predictor, tiles, labels):
    cloud = pyptk.read(tiles / "test/c.laz")
    cloud.positions[-4:] += [(0, 0, -3.4e38), (np.nan, 0, 0), (1e6, 0, 0), (0, 0, -300)]
    found = predictor.predict(cloud)
    assert [*found.labels[-4:-2], *found.confidence[-4:-2]] == [0] * 4
    assert np.mean(found.labels == labels) > 0.97


def test_a_code_that_does_not_fit_is_refused_before_the_work(tiles, tiny_scenes, tile):
    run = pyptk.train(
        "convpoint-seg", tiles / "train", classes="2,high=65+5", overrides=tiny_scenes | {"train.steps": 8}
    )
    path = saved(laspy.convert(tile, point_format_id=1, file_version="1.2"), "old.las")
    with pytest.raises(SomeFailedError, match="--upgrade"):
        pyptk.predict(run.path, path, output="out.las")
    pyptk.predict(run.path, path, output="out.las", upgrade=True, keep_classes="none")
    assert set(codes("out.las")) == {2, 65}


def test_the_papers_votes(tiles, tiny_scenes, trained_on_tiles):
    settings = tiny_scenes | {"samples.step": 5, "train.steps": 1, "train.learning_rate": 1e-9, "train.votes": 1}
    run = pyptk.train("convpoint-seg", tiles, init_from=trained_on_tiles.path, overrides=settings)
    assert run.scores["test"].overall_accuracy > 0.7
    assert run.scores["test"].confusion != trained_on_tiles.scores["test"].confusion


@pytest.fixture(scope="module")
def prepared(tiles):
    return Scenes.prepare(
        scene_folder(tiles), Config(samples={"points": 256, "variants": 2}, train={"validation": 0.3})
    )


def test_no_validation_label_is_trained_on(tile):
    """The labels here say whether a point is held out."""
    tile.classification = 2 + is_held_out(tile.xyz - tile.xyz[0] + 1e-6, 7.003, 0.3)
    samples = {"points": 256, "column": 7.003, "variants": 2}
    config = Config(samples=samples, train={"validation": 0.3})
    _, splits = Scenes.prepare(scene_folder(saved(tile, "one.laz")), config)
    trained = np.concatenate([splits["train"][0, draw].label for draw in range(40)])
    validated = np.concatenate([splits["val"][index].label for index in range(len(splits["val"]))])
    assert np.mean(trained[trained >= 0] == 1) < 0.002
    assert np.mean(validated[validated >= 0] == 0) < 0.01  # Positions on a border fall either way.


def test_rare_classes_are_drawn_more_often(tiles):
    def share_of_cars(balance):
        config = Config(samples={"points": 256, "column": 5, "varied": 0, "balance": balance})
        samples = Scenes.prepare(scene_folder(tiles), config)[1]["train"]
        return np.mean([samples[0, draw].label == 0 for draw in range(200)])

    assert share_of_cars(0.5) > 2 * share_of_cars(0)


def test_a_batch_with_no_label_gives_no_loss(prepared):
    task, splits = prepared
    batch = collate([splits["train"][0], splits["train"][1]])
    logits = batch.points.new_ones(*batch.labels.shape, len(task.class_names)).requires_grad_()
    loss = task.loss(logits, batch._replace(labels=batch.labels * 0 - 1), 0.1)
    loss.backward()
    assert loss == 0
    assert not logits.grad.any()


def test_default_classes_and_features(tile, caplog):
    tile = laspy.convert(tile, point_format_id=8)
    tile.classification[:900] = np.repeat([0, 7, 18], 300)
    tile.classification[900:1000] = [9] + [1] * 99
    with caplog.at_level(logging.INFO, "pyptk"):
        task, _ = Scenes.prepare(scene_folder(saved(tile, "one.laz")), Config(samples={"varied": 0}))
    assert task.class_names == ["1", "2", "3", "5", "6"]
    assert "0 (300), 7 (300), 9 (1), 18 (300)" in caplog.text
    stored = [feature.name for feature in task.description.features if "@" not in feature.name]
    assert stored == ["intensity", "return_number", "number_of_returns"]


def test_the_cache_notices_a_changed_file(tile):
    def classes():
        return Scenes.prepare(scene_folder(saved(tile, "a.las")), Config(samples={"varied": 0}))[0].class_names

    assert "6" in classes()
    tile.classification[tile.classification == 6] = 17
    assert "6" not in classes()


def test_of_a_large_file_the_tiles_with_rare_classes_are_taken(make_survey, monkeypatch):
    las = laspy.read(make_survey("long.laz", range(20), range(1)))
    las.classification[(las.x > 500_300) & (las.x < 500_303)] = 17
    monkeypatch.setattr(blocks, "_FEWEST_RECORDS", 9000)
    config = Config(samples={"most_voxels": 5000, "varied": 0, "points": 256, "column": 8, "geometry": False})
    task, splits = Scenes.prepare(scene_folder(saved(las, "long.laz")), config)
    assert len(splits["train"]) * 256 < len(las.points) / 2
    assert any(task.class_names.index("17") in splits["train"][0, draw].label for draw in range(100))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"features": "rgb"}, DataError, "has no red, green, blue"),
        ({"label_field": "truth"}, DataError, "no field 'truth'"),
        ({"label_field": "intensity"}, UsageError, "labels"),
        ({"classes": "2,40"}, DataError, "two classes"),
    ],
)
def test_mistakes_in_training(tiles, options, error, message):
    with pytest.raises(error, match=message):
        pyptk.train("convpoint-seg", tiles, dry_run=True, **options)


def test_a_resumed_run_ends_with_the_same_weights(tiles, tiny_scenes, monkeypatch):
    settings = tiny_scenes | {"train.steps": 6, "train.checkpoint_seconds": 0}
    whole = pyptk.train("convpoint-seg", tiles / "train", overrides=settings | {"train.workers": 1})
    save = Trainer._save

    def save_and_die(trainer):
        save(trainer)
        if trainer._step == 3:
            raise SystemExit

    with monkeypatch.context() as patched:
        patched.setattr(Trainer, "_save", save_and_die)
        with pytest.raises(SystemExit):
            pyptk.train("convpoint-seg", tiles / "train", overrides=settings, output="run")
    shutil.rmtree(".cache")
    resumed = load_file(pyptk.resume("run").model_path)
    assert all(tensor.equal(resumed[name]) for name, tensor in load_file(whole.model_path).items())
    assert json.loads(Path("run/scores.json").read_text())["val"]["unit"] == "sampled voxels"


def test_real_las_files_survive_with_all_else_equal(real_data, predictor):
    paths = sorted(path for path in (real_data / "formats").rglob("*.la[sz]"))
    refused = []
    for number, path in enumerate(paths):
        try:
            pyptk.predict(predictor, path, output=f"{number}{path.suffix}", votes=1)
        except SomeFailedError as error:
            refused.append(str(error))
            continue
        before, after = laspy.read(path), laspy.read(f"{number}{path.suffix}")
        after.classification = before.classification
        assert after.points.array.tobytes() == before.points.array.tobytes(), path
        assert np.array_equal(
            [after.header.scales, after.header.offsets], [before.header.scales, before.header.offsets]
        )
    assert len(paths) >= 9
    assert len(refused) == 1
    assert "degrees" in refused[0]


@pytest.mark.parametrize(("units", "word"), [("cm", "denser"), ("m", "sparser")])
def test_another_density_is_warned_of(predictor, tiles, caplog, units, word):
    cloud = pyptk.read(tiles / "test/c.laz")
    predictor.predict(cloud.select(slice(0, None, 20)), units=units, votes=1)
    assert f"Far {word}" in caplog.text
