import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import numpy as np
import pytest

import pyptk
from ptk_datasets import town
from pyptk import registry

hypothesis.settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
hypothesis.settings.load_profile("quick")

TINY = {
    "model.widths": [8, 16],
    "model.points": [16, 1],
    "model.neighbors": [8, 16],
    "model.dropout": 0.1,
    "samples.points": 64,
    "train.batch_size": 8,
    "train.learning_rate": 0.01,
    "train.votes": 2,
}

TINY_SCENES = {
    "model.widths": [16, 16],
    "model.points": [32],
    "model.neighbors": [8, 8],
    "model.decoder_widths": [16],
    "model.decoder_neighbors": [3],
    "model.point_width": 16,
    "samples.points": 256,
    "samples.variants": 2,
    "train.batch_size": 8,
    "train.learning_rate": 0.02,
    "train.votes": 2,
}


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["PTK_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PTK_CACHE", str(tmp_path / ".cache"))
    for plugins in (registry.models, registry.layers, registry.datasets):
        monkeypatch.setattr(plugins, "_registered", {})


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("PTK_TEST_DATA"):
        pytest.skip("PTK_TEST_DATA is not set")
    return Path(os.environ["PTK_TEST_DATA"])


@pytest.fixture(scope="session")
def tiny():
    """Settings for a network that trains in a second."""
    return TINY


@pytest.fixture(scope="session")
def make_object():
    """make_object(kind, seed): (N, 3) points of a "ball", a flat "disc" or an upright "rod"."""

    def make(kind, seed, count=100):
        rng = np.random.default_rng(seed)
        points = rng.normal(size=(count, 3))
        points /= np.linalg.norm(points, axis=1, keepdims=True)
        return points * {"ball": (1, 1, 1), "disc": (1, 1, 0.1), "rod": (0.15, 0.15, 1)}[kind] * rng.uniform(1, 5)

    return make


@pytest.fixture(scope="session")
def objects(tmp_path_factory, make_object):
    """A folder of 12 objects in each of three classes, as text and NumPy files. Do not change it."""
    folder = tmp_path_factory.mktemp("objects")
    for offset, kind in enumerate(("ball", "disc", "rod")):
        (folder / kind).mkdir()
        for number in range(12):
            points = make_object(kind, 100 * offset + number)
            if number % 2:
                np.save(folder / kind / f"{number}.npy", points)
            else:
                np.savetxt(folder / kind / f"{number}.xyz", points)
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory, objects):
    """A finished run on `objects`. Do not change it."""
    return pyptk.train("convpoint-cls", objects, epochs=40, overrides=TINY, output=tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="session")
def tiny_scenes():
    return TINY_SCENES


@pytest.fixture(scope="session")
def make_survey():
    """make_survey(path, columns, rows): a sparse LAZ of those 20 m lots of the synthetic town."""

    def make(path, columns, rows):
        town.write_laz(Path(path), (town.lot(column, row, 4, 0) for column in columns for row in rows))
        return Path(path)

    return make


@pytest.fixture(scope="session")
def tiles(tmp_path_factory, make_survey):
    """train/a.laz, train/b.laz and test/c.laz, in a row. Do not change them."""
    folder = tmp_path_factory.mktemp("tiles")
    for number, name in enumerate(("train/a.laz", "train/b.laz", "test/c.laz")):
        (folder / name).parent.mkdir(exist_ok=True)
        make_survey(folder / name, range(3 * number, 3 * number + 3), range(2))
    return folder


@pytest.fixture(scope="session")
def trained_on_tiles(tmp_path_factory, tiles):
    settings = TINY_SCENES | {"train.steps": 80}
    return pyptk.train("convpoint-seg", tiles, overrides=settings, output=tmp_path_factory.mktemp("run"))


@pytest.fixture
def python():
    """Run code in a new interpreter, and return what it printed."""

    def run(code, **environment):
        done = subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, timeout=120, env=os.environ | environment
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
