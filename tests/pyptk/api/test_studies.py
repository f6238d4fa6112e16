from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import pyptk
from pyptk import registry
from pyptk.api.configuration import nested
from pyptk.contracts.config import Config
from pyptk.engine.runner import Runner
from pyptk.errors import DataError, UsageError
from pyptk.tasks import Classification


def test_several_vote_counts_are_each_scored(trained):
    scores = pyptk.evaluate(trained.path, votes="4, 1")
    assert scores.by_votes == [pyptk.evaluate(trained.path, votes=count) for count in (1, 4)]
    assert [one["votes"] for one in (scores.as_dict(), *scores.as_dict()["by_votes"])] == [4, 1, 4]
    for wrong in (0, "1.5", "", [2, -1]):
        with pytest.raises(UsageError, match="whole numbers"):
            pyptk.evaluate(trained.path, votes=wrong)


def test_another_input_size_and_k_reach_the_model(trained, monkeypatch):
    seen, logits = set(), Runner.logits

    def noting(self, batch):
        seen.add((batch.points.shape[1], batch.neighborhoods["cv1"].indices.shape[2]))
        return logits(self, batch)

    monkeypatch.setattr(Runner, "logits", noting)
    pyptk.evaluate(trained.path)
    pyptk.evaluate(trained.path, points=40, overrides=["model.neighbors=5,16"])
    assert seen == {(64, 8), (40, 5)}


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("train.votes=3", "fixed by training"),
        ("samples.geometry=true", "fixed by training"),
        ("model.neighbours=3,3", "Did you mean model.neighbors"),
        ("model.widths=9,9", "do not fit"),
        ("samples.points=0", "samples.points"),
    ],
)
def test_what_needs_training_cannot_change(trained, setting, cause):
    with pytest.raises((UsageError, DataError), match=cause):
        pyptk.evaluate(trained.path, overrides=[setting])


def test_features_are_what_the_last_layer_sees(trained, make_object):
    predictor, points = pyptk.load(trained.path), make_object("rod", 7)
    logits = predictor.model.head(torch.from_numpy(predictor.embed(points)))
    assert logits.softmax(0).tolist() == pytest.approx(list(predictor.predict(points).probabilities.values()), abs=1e-5)


def test_pictures(trained, make_object):
    items = [pyptk.Item(make_object(kind, seed), "rod") for seed, kind in enumerate(["rod"] * 5 + ["ball"], start=900)]
    dataset = pyptk.Dataset(splits={"test": items})
    assert [one.label for one in pyptk.load(trained.path).examples(dataset)] == ["rod"] * 5 + ["ball"]
    pyptk.evaluate(trained.path, dataset, plots="plots")
    names = {"confusion", "mistakes", "features", "blocks.cv1.layer", "blocks.cv2.layer"}
    assert {path.stem for path in Path("plots").iterdir()} == names
    assert all(np.asarray(Image.open(path)).std() > 5 for path in Path("plots").iterdir())
    with pytest.raises(UsageError, match="--overwrite"):
        pyptk.evaluate(trained.path, dataset, plots="plots")


def test_derived_normals_and_curvature(make_object):
    items = [pyptk.Item(make_object(kind, 0, 2000) * [1, 1, kind == "ball"], kind) for kind in ("ball", "disc")]
    config = Config(samples={"geometry": True})
    task, splits = Classification.prepare(pyptk.Dataset(splits={"train": items, "test": items}), config)
    ball, disc = splits["test"][0], splits["test"][1]
    assert task.model_context()["in_channels"] == 4
    assert (ball.features[:, :3] * ball.points).sum(1).min() > 0.85
    assert (np.abs(disc.features[:, 2]) > 0.999).all()
    assert disc.features[:, 3].max() < ball.features[:, 3].min()


@pytest.mark.parametrize("name", ["convpoint-cls", "convpoint-seg", "convpoint-part"])
def test_residual_blocks_start_as_the_identity_and_then_learn(name):
    plain, deep = (registry.models.create(name, in_channels=0, num_classes=3, residual=n).eval() for n in (0, 2))
    deep.load_state_dict(plain.state_dict(), strict=False)
    points = torch.rand(2, 100, 3)
    near = pyptk.ops.neighborhoods(deep.plan, points, 0)
    torch.testing.assert_close(deep(points, neighborhoods=near), plain(points, neighborhoods=near))
    deep(points).square().sum().backward()
    assert all(block.norm.weight.grad.any() for blocks in deep.refiners.values() for block in blocks)


def test_fixed_radii_make_a_network_see_size():
    sizes = {"widths": [16, 16], "points": [16, 1], "neighbors": [8, 16], "in_channels": 0, "num_classes": 3}
    points, seeds = torch.rand(2, 100, 3), torch.arange(2)
    for radii, blind in ((None, True), ([4, 4], False)):
        model = registry.models.create("convpoint-cls", radii=radii, **sizes).eval()
        assert torch.allclose(model(points, seeds=seeds), model(points / 2, seeds=seeds)) == blind


def test_samples_can_stay_in_metres(make_object):
    ball = make_object("ball", 0, 500)
    items = [pyptk.Item(ball / np.linalg.norm(ball[0]) * size + 999, str(size)) for size in (20, 50)]
    config = Config(samples={"metres": True, "units": "mm"})
    _, splits = Classification.prepare(pyptk.Dataset(splits={"train": items, "test": items}), config)
    radii = [np.linalg.norm(sample.points, axis=1).mean() for sample in splits["test"]]
    assert radii == pytest.approx([0.02, 0.05], rel=0.02)


def test_numbers_may_start_with_their_point():
    assert nested(["model.radii=.2, -.5,1.5", "dataset.edition=a.1"]) == {
        "model": {"radii": [0.2, -0.5, 1.5]},
        "dataset": {"edition": "a.1"},
    }
