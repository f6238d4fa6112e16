"""Made-up state dicts in the author's layout, against a transcription of the published networks."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch

import pyptk
from pyptk import ops
from pyptk.engine.runner import Runner
from pyptk.errors import DataError, UsageError

# name: outputs, k
CLASSIFIER = {"1": (64, 32), "2": (128, 32), "3": (256, 16), "4": (256, 16), "5": (512, 16)}
SMALL = {"2": (48, 16), "3": (48, 16), "4": (96, 8), "5": (96, 8), "6": (96, 4)}
SMALL |= {"5d": (96, 4), "4d": (96, 4), "3d": (48, 4), "2d": (48, 8), "1d": (48, 8)}
BIG = {"0": (64, 16), "1": (64, 16), "2": (64, 16), "3": (64, 16), "4": (128, 8), "5": (128, 8), "6": (128, 4)}
BIG |= {"5d": (128, 4), "4d": (128, 4), "3d": (64, 4), "2d": (64, 8), "1d": (64, 8), "0d": (64, 8)}
FUSION = {"1": (96, 16), "2": (48, 16)}


def state_dict(layers, inputs, outputs, extra=0, dim=3):
    def near(value, *shape):
        return value + torch.randn(shape) * 0.2

    state = {}
    for name, (width, _) in layers.items():
        state |= {
            f"cv{name}.weight": near(0, inputs, 16, width) * 3 / inputs**0.5,
            f"cv{name}.centers": near(0, dim, 16),
        }
        for linear, shape in {"l1": (32, 16 * dim), "l2": (16, 32), "l3": (16, 16)}.items():
            state |= {f"cv{name}.{linear}.weight": near(0, *shape), f"cv{name}.{linear}.bias": near(0, shape[0])}
        state |= {f"cv{name}.bias": near(0, width)} if layers is CLASSIFIER else {}
        means = {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 2}
        state |= {f"bn{name}.{key}": near(mean, width) for key, mean in means.items()}
        state[f"bn{name}.num_batches_tracked"] = torch.tensor(9)
        inputs = width + (layers.get(name[:-1], [0])[0] if name.endswith("d") else 0)
    return state | {"fcout.weight": near(0, outputs, inputs + extra), "fcout.bias": near(0, outputs)}


def published(state, layers, points, features, chosen):
    """One cloud's last features. chosen: each encoder convolution's output points, which are drawn at random."""
    state, levels, everything = {key: value.double() for key, value in state.items()}, {}, points
    for name, (_, k) in layers.items():
        own = {key.partition(".")[2]: value for key, value in state.items() if key.startswith(f"cv{name}.")}
        queries, skip = levels.get(name[:-1], (everything, None)) if name.endswith("d") else (chosen[name], None)
        near = torch.cdist(queries, points).topk(min(k, len(points)), largest=False).indices
        u = points[near] - queries[:, None]
        phi = ((u / u.norm(dim=2).amax(1)[:, None, None])[..., None] - own["centers"]).flatten(2)
        for linear in ("l1", "l2", "l3"):
            phi = (phi @ own[f"{linear}.weight"].T + own[f"{linear}.bias"]).relu()
        g = torch.einsum("qjm,qji->qmi", features[near], phi)
        y = torch.einsum("qmi,mio->qo", g, own["weight"]) / near.shape[1] + own.get("bias", 0)
        y = (y - state[f"bn{name}.running_mean"]) / (state[f"bn{name}.running_var"] + 1e-5).sqrt()
        y = (y * state[f"bn{name}.weight"] + state[f"bn{name}.bias"]).relu()
        points, features = levels[name] = queries, y if skip is None else torch.cat([y, skip], 1)
    return features


def fcout(state, features):
    return features @ state["fcout.weight"].double().T + state["fcout.bias"]


def imported(state, name="state_dict.pth", **options):
    torch.save(state, name)
    return pyptk.load(pyptk.import_weights(name, overwrite=True, **options))


def drawn(model, layers, points):
    near = ops.neighborhoods(model.plan, points[None], 0)
    encoder = [one for name, one in near.items() if model.plan[name].queries is None]
    names = [name for name in layers if not name.endswith("d")]
    return near, {name: one.queries[0].double() for name, one in zip(names, encoder, strict=False)}


def assert_close(found, expected):
    assert expected.std(-1).min() > 1e-2
    torch.testing.assert_close(found.double(), expected, rtol=0, atol=1e-4 * expected.abs().max().item())


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("layers", "inputs", "outputs", "size", "dataset"),
    [
        (CLASSIFIER, 1, 40, 1100, "modelnet40"),
        (SMALL, 1, 50, 1100, "shapenetpart"),
        (BIG, 3, 13, 2100, "s3dis"),
        (BIG, 1, 8, 300, "semantic3d"),
    ],
)
def test_logits_are_the_published_networks(layers, inputs, outputs, size, dataset):
    state, points = state_dict(layers, inputs, outputs), torch.rand(size, 3)
    predictor, features = imported(state), torch.rand(size, 3) if inputs > 1 else torch.ones(size, 1)
    near, chosen = drawn(predictor.model, layers, points)
    found = predictor.model(points[None], features[None] if inputs > 1 else None, neighborhoods=near)
    assert_close(
        found.view(-1, outputs), fcout(state, published(state, layers, points.double(), features.double(), chosen))
    )
    assert predictor.card.dataset == dataset


@pytest.mark.parametrize(("inputs", "outputs", "kept"), [(3, 8, 8), (1, 10, 9)])
def test_a_fusion_gives_its_last_layers_logits(inputs, outputs, kept):
    bases = {"color": state_dict(BIG, inputs, outputs), "geometry": state_dict(BIG, 1, outputs)}
    state = state_dict(FUSION, 256, outputs, extra=2 * outputs)
    with pytest.raises(UsageError, match="--part color="):
        imported(state)
    for name, base in bases.items():
        torch.save(base, name)
    model = imported(state, parts={name: name for name in bases}).model
    points, colors = torch.rand(300, 3), torch.rand(300, inputs)
    near, chosen = drawn(model, BIG, points)
    fed = {"color": colors.double(), "geometry": torch.ones(300, 1).double()}
    last = {name: published(base, BIG, points.double(), fed[name], chosen) for name, base in bases.items()}
    joined = published(
        state, FUSION, points.double(), torch.cat([*last.values()], 1), dict.fromkeys("12", points.double())
    )
    expected = fcout(state, torch.cat([joined, *(fcout(bases[name], last[name]) for name in bases)], 1))
    assert_close(model(points[None], colors[None], neighborhoods=near)[0], expected[:, -kept:])


@pytest.fixture
def fed(monkeypatch):
    batches, logits = [], Runner.logits
    monkeypatch.setattr(Runner, "logits", lambda self, batch: batches.append(batch) or logits(self, batch))
    return batches


def test_objects_reach_the_network_on_its_own_axes(fed):
    predictor, points = (
        imported(state_dict(CLASSIFIER, 1, 40)),
        np.random.default_rng(0).normal(size=(999, 3)) * [1, 9, 3],
    )
    assert predictor.classes[:2] == ["airplane", "bathtub"]
    predictor.predict(points, votes=1)
    predictor.predict(points[:, [0, 2, 1]] * [1, -1, 1], votes=1, up="z")
    assert fed[0].points[0].std(0).argsort().tolist() == [0, 2, 1]
    torch.testing.assert_close(fed[0].points, fed[1].points)


def test_scene_classes_and_features_are_the_authors(fed):
    rooms = imported(state_dict(BIG, 3, 13))
    assert [(one.name, *one.codes) for one in rooms.card.data.classes[:8:7]] == [("clutter", "12"), ("window", "5")]
    assert rooms.card.data.samples["column"] == 2

    state = state_dict(BIG, 1, 10)
    with pytest.raises(UsageError, match="--features none or reflectance"):
        imported(state)
    streets = imported(state, features="reflectance", overrides={"samples": {"step": 8, "points": 64}})
    assert (streets.classes[0], streets.card.data.classes[0].codes) == ("ground", ("1",))
    assert torch.equal(streets.model.head.weight, state["fcout.weight"][1:])
    streets.predict(pyptk.PointCloud(np.random.default_rng(0).random((50, 3)), {"intensity": np.arange(50) % 2 * 51}))
    assert fed[0].features.unique().tolist() == pytest.approx([-0.5, -0.3])


def test_a_users_own_classes():
    state = state_dict(CLASSIFIER, 1, 3, dim=2)
    for classes, cause in ((None, "--classes"), ("a,b", "3 outputs"), ("a,a,b", "different names")):
        with pytest.raises(UsageError, match=cause):
            imported(state, classes=classes)
    predictor = imported({f"module.{key}": value for key, value in state.items()}, classes="c,a,b")
    assert list(predictor.predict(np.random.default_rng(0).random((50, 2))).probabilities) == ["c", "a", "b"]
    with pytest.raises(UsageError, match="follow each other"):
        imported(state_dict(SMALL, 1, 3), classes="chair/seat,table/top,chair/leg")
    with pytest.raises(UsageError, match="which is taken"):
        imported(state_dict(BIG, 3, 2), classes="ground=1,roof")
    with pytest.raises(UsageError, match=r"samples\.column"):
        imported(state_dict(BIG, 3, 2), classes="ground=2,roof=6")
    scene = imported(
        state_dict(BIG, 3, 2), classes="ground=2,roof=6", overrides=["samples.column=9", "samples.voxel=1"]
    )
    assert [one.codes for one in scene.card.data.classes] == [("2",), ("6",)]


def test_other_files_are_refused_and_never_run():
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    state = state_dict(CLASSIFIER, 1, 40)
    for content, cause in (
        ({"state_dict": Payload()}, "plain weights"),
        ([1, 2], "no state dict"),
        ({"weight": torch.ones(1)}, "none of these"),
        (state | {"cv3.weight": torch.ones(128, 27, 256)}, "do not fit.*cv3"),
        (state | {"cv9.weight": torch.ones(1)}, "do not fit.*cv9"),
        ({key: value for key, value in state.items() if key != "fcout.bias"}, "not laid out"),
    ):
        with pytest.raises(DataError, match=cause):
            imported(content)
    Path("cut.pth").write_bytes(Path("state_dict.pth").read_bytes()[:999])
    with pytest.raises(DataError, match="not a whole"):
        pyptk.import_weights("cut.pth")
    assert not Path("ran").exists()
    assert not list(Path().glob("*.safetensors"))
