"""On small generated files in the published layouts, and a server on this machine."""

import contextlib
import dataclasses
import hashlib
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import pyptk
from ptk_datasets import modelnet
from pyptk import registry
from pyptk.contracts import progress
from pyptk.data.cache import cache_folder
from pyptk.data.download import Remote
from pyptk.data.sources import read_source
from pyptk.errors import DataError

CLASSES = ["airplane", "bed", "night_stand"]
COUNTS = {"train": 2, "test": 1}
HDF5, MESHES = "modelnet40_ply_hdf5_2048", "ModelNet40"


def write_hdf5(folder):
    folder.mkdir(parents=True)
    for split, count in COUNTS.items():
        labels = np.repeat([modelnet.MODELNET40.classes.index(name) for name in CLASSES], count)
        with h5py.File(folder / f"ply_data_{split}0.h5", "w") as file:
            file["data"], file["normal"] = np.random.default_rng(count).random((2, len(labels), 20, 3), np.float32)
            file["label"] = labels.astype(np.uint8)[:, None]
        (folder / f"{split}_files.txt").write_text(f"data/{HDF5}/ply_data_{split}0.h5\n")
    (folder / "shape_names.txt").write_text("\n".join(modelnet.MODELNET40.classes))


def write_resampled(folder):
    for first, (split, count) in enumerate(COUNTS.items()):
        shapes = [f"{name}_{10 * first + number:04}" for name in CLASSES for number in range(count)]
        for shape in shapes:
            (folder / shape[:-5]).mkdir(parents=True, exist_ok=True)
            (folder / shape[:-5] / f"{shape}.txt").write_text("0.5,0.25,0,0,1,0\n1,0,0.5,1,0,0\n")
        (folder / f"modelnet40_{split}.txt").write_text("\n".join(shapes))
        (folder / f"modelnet10_{split}.txt").write_text("\n".join(shapes[count:]))


def write_meshes(folder):
    for name in CLASSES:
        for split, count in COUNTS.items():
            (folder / name / split).mkdir(parents=True)
            (folder / name / split / ".DS_Store").write_text("?")
            for number in range(count):
                (folder / name / split / f"{name}_{number}.off").write_text("OFF3 1 0\n0 0 0\n1 0 0\n0 1 1\n3 0 1 2\n")
    (folder.parent / "__MACOSX").mkdir()


WRITERS = {HDF5: write_hdf5, "modelnet40_normal_resampled": write_resampled, MESHES: write_meshes}


def archive(name, folder=Path(), kind="zip"):
    WRITERS[name](Path(f"source-{name}") / name)
    return Path(shutil.make_archive(folder / name, kind, f"source-{name}"))


@pytest.mark.parametrize("given_as", ["folder", "parent", "zip", "gztar"])
@pytest.mark.parametrize(("name", "up"), list(zip(WRITERS, "yyz", strict=True)))
def test_every_edition_loads(name, up, given_as, caplog):
    packed = archive(name, kind="gztar" if given_as == "gztar" else "zip")
    path = {"folder": Path(f"source-{name}") / name, "parent": Path(f"source-{name}")}.get(given_as, packed)
    for dataset_name, classes in {"modelnet40": CLASSES, "modelnet10": CLASSES[1:]}.items():
        dataset = registry.datasets.create(dataset_name, path=path)
        assert (dataset.class_names(), dataset.up, dataset.mesh_up) == (classes, up, "z")
        for split, count in COUNTS.items():
            assert [item.label for item in dataset.splits[split]] == np.repeat(classes, count).tolist()
        cloud = read_source(dataset.splits["test"][0].source)
        assert list(cloud.fields) == ([] if name == MESHES else ["nx", "ny", "nz"])
    assert "cannot be compared" in caplog.text


def test_wrong_and_damaged_copies_are_named():
    write_hdf5(Path("copy"))
    with pytest.raises(DataError, match="holds no meshes edition"):
        registry.datasets.create("modelnet40", path=Path("copy"), edition="meshes")
    Path("copy/ply_data_test0.h5").write_bytes(b"half a file")
    with pytest.raises(DataError, match=r"ply_data_test0.h5: missing or damaged"):
        registry.datasets.create("modelnet40", path=Path("copy"))


@pytest.fixture
def server(monkeypatch, served):
    """Stands in for every public host."""
    small = dataclasses.replace(modelnet.MODELNET40, train=6, test=3, meshes=Remote(f"{served.url}/{MESHES}.zip"))
    monkeypatch.setattr(modelnet, "MODELNET40", small)
    monkeypatch.setattr(modelnet, "_HDF5", (Remote(f"{served.url}/{HDF5}.zip"),))
    return served


def test_hdf5_is_downloaded_once_with_progress(server, monkeypatch):
    packed = archive(HDF5, server.folder)
    checksum = f"md5:{hashlib.md5(packed.read_bytes()).hexdigest()}"
    monkeypatch.setattr(modelnet, "_HDF5", (Remote(f"{server.url}/{HDF5}.zip", checksum),))
    jobs = {}

    def display(title, total, done):
        jobs[title] = total
        return contextlib.nullcontext(lambda amount: None)

    with progress.shown_by(display):
        assert [registry.datasets.create("modelnet40").up for _ in range(2)] == ["y", "y"]
    assert server.requests == [f"/{HDF5}.zip"]
    assert jobs[f"Downloading {HDF5}.zip"] == packed.stat().st_size


@pytest.mark.parametrize("fault", ["absent", "checksum", "web page", "truncated", "incomplete"])
def test_meshes_stand_in_when_hdf5_cannot_be_had(server, monkeypatch, fault):
    packed = archive(HDF5, server.folder)
    archive(MESHES, server.folder)
    if fault == "absent":
        packed.unlink()
    elif fault == "checksum":
        monkeypatch.setattr(modelnet, "_HDF5", (Remote(f"{server.url}/{HDF5}.zip", "md5:" + "0" * 32),))
    elif fault == "incomplete":
        for file in Path(f"source-{HDF5}/{HDF5}").glob("*test*"):
            file.unlink()
        shutil.make_archive(packed.with_suffix(""), "zip", f"source-{HDF5}")
    else:
        packed.write_bytes(b"<html>Sign in</html>" if fault == "web page" else packed.read_bytes()[:999])
    assert registry.datasets.create("modelnet40").up == "z"
    assert [path.name for path in (cache_folder() / "downloads").iterdir() if path.is_dir()] == [MESHES]


def test_a_failed_download_says_what_to_do(server):
    with pytest.raises(DataError, match=rf"(?s){HDF5}.zip \(404.*{MESHES}.zip \(404.*--data"):
        registry.datasets.create("modelnet40")


def test_a_mirror_replaces_the_public_hosts(server):
    (server.folder / "ours").mkdir()
    archive(MESHES, server.folder / "ours")
    assert registry.datasets.create("modelnet40", mirror=f"{server.url}/ours/").up == "z"
    assert server.requests == [f"/ours/{HDF5}.zip", f"/ours/{MESHES}.zip"]


def test_the_real_hdf5_files(real_data, caplog):
    for name, sizes in {"modelnet40": [9843, 2468], "modelnet10": [3991, 908]}.items():
        dataset = registry.datasets.create(name, path=real_data / "modelnet40")
        assert [len(items) for items in dataset.splits.values()] == sizes
    assert "cannot be compared" not in caplog.text


def test_a_model_trained_on_y_up_points_names_z_up_meshes(real_data, tiny):
    network = {"widths": [16, 32, 64], "points": [48, 12, 1], "neighbors": [12, 12, 12]}
    settings = tiny | {"model": network, "train.batch_size": 32, "samples.points": 128}
    run = pyptk.train("convpoint-cls", "modelnet10", data=real_data / "modelnet40", epochs=6, overrides=settings)
    meshes = real_data / "modelnet10-meshes.zip"
    upright = pyptk.evaluate(run.path, "modelnet10", data=meshes)
    assert pyptk.evaluate(run.path, meshes).confusion == upright.confusion
    assert upright.overall_accuracy > 0.7 > pyptk.evaluate(run.path, meshes, up="y").overall_accuracy + 0.2
