import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

import pyptk
from pyptk import ops, registry
from pyptk.contracts.plan import Step
from pyptk.errors import PluginError, UsageError

EXAMPLES = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[3] / "docs/export.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("name", registry.models.names())
def test_every_model_matches_on_other_clouds_and_sizes(name, briefly_trained):
    predictor = pyptk.load(briefly_trained(name).path)
    torch.manual_seed(0)
    for parameter in predictor.model.parameters():
        if parameter.abs().max() < 0.02:  # So that no branch is hidden by weights that start at zero.
            parameter.data += 0.02 * torch.randn_like(parameter)
    exported = pyptk.export(predictor)
    assert pyptk.__path__[0].encode() not in exported.path.read_bytes()

    session = onnxruntime.InferenceSession(exported.path)
    about = json.loads(session.get_modelmeta().custom_metadata_map["pyptk"])
    plan = {name: Step(**step) for name, step in about["plan"].items()}
    for clouds, size in ((1, about["data"]["samples"]["points"]), (2, 1100)):
        points = (2 * torch.rand(clouds, size, 3) - 1) * about["data"]["samples"].get("column", 1)
        features = torch.randn(clouds, size, len(about["data"]["features"]))
        keywords = {"category": torch.ones(clouds).long()} if "category" in exported.inputs else {}
        feed = {key: value.numpy() for key, value in {"points": points, "features": features, **keywords}.items()}
        for step, near in ops.neighborhoods(plan, feed["points"], 5).items():
            feed |= {f"{step}.{part}": value for part, value in near._asdict().items()}
        (found,) = session.run(None, {name: feed[name] for name in exported.inputs})
        with torch.no_grad():
            wanted = predictor.model(points, features if features.numel() else None, seeds=5, **keywords)
        # Logits run into the thousands after so little training, where float32 cannot hold 1e-4.
        np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-4 * max(wanted.abs().max().item(), 1))


def test_the_manuals_examples_predict_without_torch(trained, trained_on_tiles, tiles, make_object, python, ptk):
    assert ptk("export", trained.path, "-o", "objects.onnx")[0] == 0
    pyptk.export(trained_on_tiles.path, output="scenes.onnx")
    np.savetxt("scan.xyz", make_object("rod", 999))
    Path("tile.laz").write_bytes((tiles / "test/c.laz").read_bytes())
    ending = "import sys; assert 'torch' not in sys.modules; np.savez('found', voxels=voxels[chosen], codes=codes)"
    assert python("\n".join([*EXAMPLES, ending])).splitlines()[0] == "rod"

    found, cloud = np.load("found.npz"), pyptk.read("tile.laz")
    own = pyptk.load(trained_on_tiles.path).predict("tile.laz").labels
    distances = ops.knn(cloud.positions, found["voxels"], 1).distances
    assert distances.max() < 1e-3
    assert (ops.transfer_labels(cloud.positions, own, found["voxels"]) == found["codes"]).mean() > 0.85

    with pytest.raises(UsageError, match="--overwrite"):
        pyptk.export(trained.path, output="objects.onnx")
    with pytest.raises(UsageError, match=r"ends in \.onnx"):
        pyptk.export(trained.path, output=trained.model_path, overwrite=True)


class Searching(nn.Module):
    def __init__(self, num_classes: int):
        super().__init__()
        self.head = nn.Linear(3, num_classes)

    def forward(self, points, features):
        return self.head(ops.gather(points, ops.farthest_point_sample(points, 4)).amax(1))


def test_a_model_that_searches_by_itself_is_refused_and_leaves_no_file(objects):
    registry.models.register("searching", Searching)
    run = pyptk.train("searching", objects, epochs=1)
    with pytest.raises(PluginError, match="in a plan"):
        pyptk.export(run.path)
    assert not list(run.path.glob("*onnx*"))


class CountsPoints(Searching):
    def forward(self, points, features):
        return self.head(points.sum(1) / len(points[0]))


class CountsClouds(Searching):
    def forward(self, points, features):
        return self.head(points.reshape(len(points), -1, 3).amax(1))


def test_sizes_that_the_code_fixes_are_not_offered_as_free(objects):
    registry.models.register("points", CountsPoints)
    exported = pyptk.export(pyptk.train("points", objects, epochs=1).path)
    assert onnxruntime.InferenceSession(exported.path).get_inputs()[0].shape[1:] == [100, 3]
    registry.models.register("clouds", CountsClouds)
    with pytest.raises(PluginError, match="in place of len"):
        pyptk.export(pyptk.train("clouds", objects, epochs=1).path)
