import functools
import http.server
import logging
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import hypothesis
import numpy as np
import pytest
import torch
import trimesh

import pyptk
from ptk_cli.main import main
from ptk_datasets import solids, town
from pyptk import ops, registry
from pyptk.data import transforms
from pyptk.engine.learner import Learner

hypothesis.settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
hypothesis.settings.load_profile("quick")
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs start with Ctrl-C ignored.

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


def pytest_addoption(parser):
    parser.addoption("--fuzz-seconds", type=float, default=0, help="for each parser; default: 250 files each")
    parser.addoption("--kills", type=int, default=2, help="of each of the four jobs")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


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


@pytest.fixture(scope="session")
def briefly_trained():
    """briefly_trained(name, recipe): a run of three steps, on a little synthetic data of that model's task."""

    def train(name, recipe="default"):
        task = registry.models.get(name).spec.task
        dataset = {"classification": "shapes", "parts": "parts", "scenes": "town"}[task]
        small = {"dataset": {"train": 1, "test": 1, "points": 128}, "samples.points": 128}
        if task == "scenes":
            samples = {"points": 256, "step": None, "voxel": None, "column": None, "varied": 0}
            small = {"dataset": {"train": 1, "lots": 1, "density": 1}, "samples": samples | {"features": ["intensity"]}}
        brief = {"train": {"steps": 3, "batch_size": 2, "votes": 1, "patience": None}}
        return pyptk.train(name, dataset, recipe=recipe, overrides=small | brief)

    return train


@pytest.fixture
def stop_at(monkeypatch):
    """Press Ctrl-C during that step, once."""

    def arrange(number):
        def step(self, batch, now, original=Learner.step):
            if now == number:
                signal.raise_signal(signal.SIGINT)
            return original(self, batch, now)

        monkeypatch.setattr(Learner, "step", step)

    return arrange


@pytest.fixture(scope="session")
def tiny_views():
    return {
        "model.points": [32, 8],
        "model.scales": [[[0.4, 16, [16, 16]]], [[0.8, 16, [32, 32]]]],
        "model.global_widths": [32, 32],
        "model.head_widths": [32],
        "samples.points": 128,
        "samples.scored_views": 60,
        "train.steps": 2,
        "train.learning_rate": 0.01,
    }


@pytest.fixture(scope="session")
def save_mesh():
    """save_mesh(path, parts), each part being triangles (F, 3, 3)."""

    def save(path, parts):
        mesh = solids.as_mesh(parts)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        trimesh.Trimesh(mesh.positions, mesh.faces).export(path, Path(path).suffix[1:].lower())

    return save


@pytest.fixture(scope="session")
def make_frame():
    """A synthetic 320 x 240 frame of things on a table, whose top is z = 0 and whose middle is at y = 0.8.

    Gives points (N, 3), NaN where nothing is seen, and each one's thing or -1.
    """

    def make(things, *, background=(), noise=0.001, elevation=45, distance=0.9, table=(1.4, 1.1)):
        lens, turn = ops.Intrinsics(262.5, 262.5, 159.5, 119.5), transforms.turns([np.radians(90 + elevation), 0, 0])
        depths = []
        for parts in ([solids.box((*table, 0.03), (0, 0.8, -0.03)), *background], *([thing] for thing in things)):
            mesh = solids.as_mesh(parts)
            vertices = (mesh.positions - [0, 0.8, 0]) @ turn.T + [0, 0, distance]
            depth = ops.render_depth(vertices, mesh.faces, lens, 320, 240).depth
            depths.append(np.where(depth > 0, depth, np.inf))
        depth = np.nan_to_num(np.min(depths, axis=0), posinf=np.nan).astype(np.float64)
        depth += np.random.default_rng(0).normal(0, noise, depth.shape) * depth**2
        points = lens.points(np.arange(320), np.arange(240)[:, None], depth)
        return points.reshape(-1, 3), np.argmin(depths, axis=0).ravel() - 1

    return make


@pytest.fixture
def served(monkeypatch):
    """A web server on this machine. Has `folder`, `url`, and the `requests` that it got."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *arguments):
            server.requests.append(self.path)

        def log_error(self, *arguments):
            pass

    folder = Path("www").resolve()
    folder.mkdir()
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
    server.folder, server.url, server.requests = folder, f"http://127.0.0.1:{server.server_port}", []
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def ptk(monkeypatch, capsys):
    """Run a command in this process. Returns its exit code, standard output and standard error."""
    logger = logging.getLogger("pyptk")

    def run(*arguments):
        with monkeypatch.context() as patch:
            for name, value in {"handlers": [], "propagate": True, "level": logger.level}.items():
                patch.setattr(logger, name, value)
            patch.setattr(sys, "argv", ["ptk", *map(str, arguments)])
            with pytest.raises(SystemExit) as stopped:
                main()
        return stopped.value.code, *capsys.readouterr()

    return run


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
