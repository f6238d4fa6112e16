"""Use an installed pyptk, importing the named modules in the order given."""

import importlib
import sys
import tempfile
from pathlib import Path

import numpy as np

points = np.random.default_rng(0).random((20_000, 3))
for name in sys.argv[1:]:
    module = importlib.import_module(name)
    # Each is put to work at once, so that its threads and libraries are live when the next one loads.
    if name == "pyptk":
        assert (module.ops.knn(points, points, 4).indices[:, 0] == np.arange(len(points))).all()
    if name == "open3d":
        cloud = module.geometry.PointCloud(module.utility.Vector3dVector(points))
        cloud.estimate_normals()
        assert cloud.has_normals()

pyptk = sys.modules["pyptk"]
assert Path(pyptk.__file__).is_relative_to(sys.prefix)
if sys.platform == "linux":
    loaded = {Path(line.split()[-1]) for line in Path("/proc/self/maps").read_text().splitlines()}
    outside = [
        path for path in loaded if path.name.startswith(("libtbb", "libhwy")) and path.is_relative_to("/usr/lib")
    ]
    assert not outside or len(sys.argv) > 2, f"the wheel needs the system's {outside}"

with tempfile.TemporaryDirectory() as folder:
    small = {"dataset.train": 8, "dataset.test": 2, "samples.points": 128}
    run = pyptk.train("convpoint-cls", "shapes", epochs=2, output=folder, overrides=small)
    predictor = pyptk.load(run.model_path)
    assert predictor.predict(points).label in predictor.classes

    small = {"dataset.train": 4, "dataset.test": 0, "samples.scored_views": 2, "train.steps": 1}
    run = pyptk.train("pointnet2-3dnet", "household", output=f"{folder}/views", overrides=small)
    assert run.scores["val"].unit == "views"

    small = {"dataset": {"train": 1, "lots": 2, "density": 2}, "samples.varied": 0}
    run = pyptk.train("convpoint-seg", "town", epochs=1, output=f"{folder}/scenes", overrides=small)
    tile = pyptk.registry.datasets.create("town", **small["dataset"]).splits["test"][0].source
    (row,) = pyptk.predict(run.path, tile, output=f"{folder}/labelled.laz")
    assert len(pyptk.read(row["output"])) == len(pyptk.read(tile))
