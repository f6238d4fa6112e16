"""ShapeNetPart's editions are generated here, but for a small real sample."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

import pyptk
from pyptk import registry
from pyptk.errors import DataError

POINTS, CHAIR, SPLITS = np.random.default_rng(0).random((4, 3)).round(3), "03001627", ("train", "val", "test")
LOCAL = np.array([1, 4, 2, 2])


def save(path, rows, form="%g"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, form)


def write_lists(split):
    Path("copy/train_test_split").mkdir(parents=True, exist_ok=True)
    entries = [f"shape_data/{CHAIR}/{name}" for name in (split, split, "absent")]
    Path(f"copy/train_test_split/shuffled_{split}_file_list.json").write_text(json.dumps(entries))


def with_normals(split):
    write_lists(split)
    save(f"copy/{CHAIR}/{split}.txt", np.column_stack([POINTS, POINTS, LOCAL + 11]), "%f")


def pts_and_seg(split):
    write_lists(split)
    save(f"copy/{CHAIR}/points/{split}.pts", POINTS)
    save(f"copy/{CHAIR}/points_label/{split}.seg", LOCAL)


def challenge(split):
    save(f"copy/{split}_data/{CHAIR}/1.pts", POINTS)
    save(f"copy/{split}_label/{CHAIR}/1.seg", LOCAL)


def hdf5(split):
    Path("copy/hdf5_data").mkdir(parents=True, exist_ok=True)
    with h5py.File(f"copy/hdf5_data/ply_data_{split}0.h5", "w") as file:
        file["data"], file["label"], file["pid"] = POINTS[None], [[4]], LOCAL[None] + 11


@pytest.mark.parametrize("write", [with_normals, pts_and_seg, challenge, hdf5])
def test_every_edition_gives_global_codes(write):
    for split in SPLITS:
        write(split)
    dataset = registry.datasets.create("shapenetpart", path=Path("copy"))
    for (item,) in dataset.splits.values():
        cloud = item.source()
        assert (item.label, cloud.fields["classification"].tolist()) == ("Chair", [12, 15, 13, 13])
        np.testing.assert_allclose(cloud.positions, POINTS)
    assert len(registry.datasets.create("shapenetpart", path=Path("copy"), train_on_val=True).splits["train"]) == 2
    assert [list(dataset.parts[name]) for name in ("Motorbike", "Table")] == [[*range(30, 36)], [47, 48, 49]]


def test_another_folder_is_refused():
    with pytest.raises(DataError, match="no edition"):
        registry.datasets.create("shapenetpart", path=Path())


def test_the_real_sample(real_data, caplog):
    settings = {"train.steps": 1, "samples.points": 128}
    data = real_data / "shapenetpart-sample"
    run = pyptk.train("convpoint-part", "shapenetpart", data=data, features="normals", votes=1, overrides=settings)
    assert [one.codes[0] for one in run.description.classes] == [*map(str, range(44, 50))]
    assert set(run.scores["test"].per_category) == {"Skateboard", "Table"}
    assert len(pyptk.predict(run.path, data / "04379243", category="table")) == 2
    assert "but not there" in caplog.text
    assert "also training data" in caplog.text


def test_synthetic_objects_have_every_part_and_are_repeatable():
    dataset = registry.datasets.create("parts", train=8, test=1, points=500)
    found = {name: set() for name in dataset.classes}
    for item in dataset.splits["train"]:
        found[item.label].update(item.source().fields["classification"].tolist())
    assert found == {name: set(parts) for name, parts in dataset.parts.items()}
    assert np.array_equal(item.source().positions, item.source().positions)
