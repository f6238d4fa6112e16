"""On small generated files in the published layouts."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pyptk
from ptk_datasets import s3dis
from pyptk import registry
from pyptk.data.sources import read_source
from pyptk.errors import DataError, UsageError
from pyptk.io import text


@pytest.fixture
def quick(tiny_scenes):
    return tiny_scenes | {"train.steps": 2, "train.votes": 1, "samples.varied": 0}


def rows(count, seed, size=3):
    rng = np.random.default_rng(seed)
    return np.column_stack([rng.uniform(0, size, (count, 3)).round(3), rng.integers(0, 256, (count, 3))])


def write_s3dis(top, color_format="%d"):
    for area in range(1, 7):
        room = top / f"Area_{area}/office_1"
        (room / "Annotations").mkdir(parents=True)
        for number, name in enumerate(("ceiling_1", "chair_1", "chair_2", "stairs_1", "table_1")):
            np.savetxt(
                room / f"Annotations/{name}.txt", rows(100 + area, [area, number]), ["%.3f"] * 3 + [color_format] * 3
            )
        (room / "office_1.txt").write_text("unlabelled, and not read")
        (room / "Annotations/.DS_Store").write_bytes(b"\0")
        (room.parent / f"Area_{area}_alignmentAngle.txt").write_text("## a\n## b\noffice_1 90\n")
    return top


@pytest.mark.parametrize(
    ("edition", "color_format"), [("Stanford3dDataset_v1.2", "%f"), ("Stanford3dDataset_v1.2_Aligned_Version", "%d")]
)
def test_s3dis_editions(edition, color_format):
    write_s3dis(Path("data") / edition, color_format)
    dataset = registry.datasets.create("s3dis", path=Path(shutil.make_archive(edition, "zip", "data")), test_area=2)
    assert [len(dataset.splits[name]) for name in ("train", "test")] == [5, 1]
    room = read_source(dataset.splits["test"][0].source)
    names = [dataset.classes[code] for code in room.fields["classification"][::102]]
    assert names == ["ceiling", "chair", "chair", "clutter", "table"]
    assert np.array_equal(np.column_stack([room.positions, *room.fields.values()])[:102, :6], rows(102, [2, 0]))


@pytest.mark.parametrize(
    "damaged",
    [b"1.0 2.0 3.0 185\x00187 182", b"1.0 2.\x163 3.0 1 2 3", b"1.0 2.0 3.0 103.0\x1000000 2 3", b"1 2 3 4 5 2\x111"],
)
@pytest.mark.parametrize("line", [0, 70, 2000])
def test_s3dis_drops_the_rows_with_its_known_defects(damaged, line, caplog):
    sound = rows(2000, 0)
    lines = [b"%.3f %.3f %.3f %d %d %d" % tuple(row) for row in sound]
    Path("wall_1.txt").write_bytes(b"\n".join([*lines[:line], damaged, *lines[line:]]))
    assert np.array_equal(s3dis._rows(Path("wall_1.txt")), sound)
    assert "left out 1 damaged" in caplog.text


def test_six_folds_are_pooled_into_one_matrix(quick):
    top = write_s3dis(Path("rooms"))
    runs = [
        pyptk.train("convpoint-seg", "s3dis", data=top, overrides=quick | {"dataset.test_area": n}) for n in range(1, 7)
    ]
    pooled = pyptk.evaluate([run.path for run in runs])
    assert pooled.confusion == np.sum([run.scores["test"].confusion for run in runs], axis=0).tolist()
    assert pooled.count == 5 * sum(range(101, 107))
    assert pyptk.evaluate(shutil.copy(runs[1].model_path, "."), data=top).count == 5 * 102
    with pytest.raises(UsageError, match="not folds"):
        pyptk.evaluate([runs[0].path, runs[0].path])


def write_semantic3d(folder):
    folder.mkdir()
    scans = {
        "station1_xyz_intensity_rgb": "neugasse_station1_xyz_intensity_rgb",
        "sg27_station1_intensity_rgb": "sg27_station1_intensity_rgb",
        "marketplacefeldkirch_station4_intensity_rgb": None,
        "sg28_Station2_rgb_intensity-reduced": None,
    }
    for seed, (scan, labels) in enumerate(scans.items()):
        table = np.insert(rows(700 + seed, seed, 9), 3, np.arange(700 + seed) - 2047, axis=1)
        np.savetxt(folder / f"{scan}.txt", table, "%.3f %.3f %.3f %d %d %d %d")
        if labels:
            np.savetxt(folder / f"{labels}.labels", table[:, 2], "%d")
    return folder


def write_npm3d(top):
    header = "ply\nformat binary_little_endian 1.0\nelement vertex {}\n{}end_header\n"
    kinds = {"f4": "float", "u1": "uchar", "i4": "int"}
    for seed, name in enumerate(
        ("training_10_classes/Lille1_1", "training_10_classes/Paris", "test_10_classes/dijon_9")
    ):
        table = rows(800 + seed, seed, 9.9)
        columns = {"x": "f4", "y": "f4", "z": "f4", "reflectance": "u1"} | (
            {"label": "i4", "class": "i4"} if seed < 2 else {}
        )
        values = [*table.T[:4], np.arange(len(table)) + 1000, table[:, 2]][: len(columns)]
        properties = "".join(f"property {kinds[kind]} {column}\n" for column, kind in columns.items())
        path = top / f"{name}.ply"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            header.format(len(table), properties).encode() + np.rec.fromarrays(values, list(columns.items())).tobytes()
        )
    return top


@pytest.mark.parametrize(
    ("name", "write", "expected"),
    [
        ("semantic3d", write_semantic3d, {"marketsquarefeldkirch4.labels": 702, "sg28_2-reduced.labels": 703}),
        ("npm3d", write_npm3d, {"dijon_9.txt": 802}),
    ],
)
def test_submission_files(name, write, expected, quick):
    run = pyptk.train("convpoint-seg", name, data=write(Path("data")), overrides=quick)
    dataset = registry.datasets.create(name, path=Path("data"))
    assert len(dataset.splits["train"]) == 2
    assert pyptk.load(run.path).classes == list(dataset.classes)
    written = {path.name: np.loadtxt(path, int) for path in pyptk.submission(run.path, output="out")}
    assert {file: len(codes) for file, codes in written.items()} == expected
    for file, item in dataset.submission.items():
        assert np.array_equal(written[file], pyptk.load(run.path).predict(item.source).labels)
        assert set(written[file]) <= set(dataset.codes)
    with pytest.raises(UsageError, match="--overwrite"):
        pyptk.submission(run.path, output="out")


def test_semantic3d_labels_follow_their_points_through_chunks(monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 3000)
    source = registry.datasets.create("semantic3d", path=write_semantic3d(Path("data"))).splits["train"][0].source
    scan = read_source(source)
    assert np.array_equal(scan.fields["classification"], scan.positions[:, 2].astype(int))
    for count in (699, 701):
        source.files[1].write_text("1\n" * count)
        with pytest.raises(DataError, match="one row for each point"):
            read_source(source)


@pytest.mark.parametrize(
    ("name", "write", "column", "channels"),
    [("s3dis", write_s3dis, 2, 3), ("semantic3d", write_semantic3d, 8, 3), ("npm3d", write_npm3d, 8, 1)],
)
def test_the_paper_recipes(name, write, column, channels):
    settings = {"train.steps": 1, "train.batch_size": 2, "samples.points": 64, "samples.step": 2}
    run = pyptk.train("convpoint-seg", name, data=write(Path("data")), recipe="paper", overrides=settings)
    predictor = pyptk.load(run.path)
    assert (predictor.card.data.samples["column"], predictor.model.in_channels) == (column, channels)
    assert predictor.model.head.in_features == 128


@pytest.mark.parametrize("name", ["s3dis", "semantic3d", "npm3d"])
def test_without_the_files_it_says_where_to_get_them(name):
    with pytest.raises(UsageError, match=r"--data.*http"):
        registry.datasets.create(name, path=None)
    with pytest.raises(DataError, match="expected"):
        registry.datasets.create(name, path=Path())


def test_town_has_every_class_and_is_the_same_each_time():
    def first_tile():
        return pyptk.read(registry.datasets.create("town", train=1, test=0, density=2).splits["train"][0].source)

    tile = first_tile()
    assert set(tile.fields["classification"]) == {1, 2, 3, 5, 6, 14}
    shutil.rmtree(".cache")
    assert np.array_equal(first_tile().positions, tile.positions)
