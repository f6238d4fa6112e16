import numpy as np
import pytest
import torch

from pyptk import Dataset, Item, PointCloud
from pyptk.contracts.config import Config
from pyptk.errors import DataError, UsageError
from pyptk.tasks import Classification, Evaluator, collate


def prepare(clouds, up=None, **samples):
    items = [Item(cloud, "ab"[number % 2], f"object {number}") for number, cloud in enumerate(clouds)]
    return Classification.prepare(Dataset(splits={"train": items}, up=up), Config(samples=samples))


def cloud(seed, *fields, size=40):
    rng = np.random.default_rng(seed)
    return PointCloud(rng.random((size, 3)), {name: rng.integers(1, 255, size) for name in fields})


def test_scores_of_a_worked_example():
    evaluator = Evaluator(["a", "b", "only predicted", "absent"])
    evaluator.add([0, 0, 0, -1], [0, 0, 1, 3])
    evaluator.add(torch.tensor([1, 1]), torch.tensor([1, 2]))
    scores = evaluator.scores(votes=4)
    assert (scores.count, scores.votes, scores.confusion[:2]) == (5, 4, [[2, 1, 0, 0], [0, 1, 1, 0]])
    assert scores.overall_accuracy == pytest.approx(3 / 5)
    assert scores.mean_accuracy == pytest.approx((2 / 3 + 1 / 2) / 2)
    assert scores.mean_iou == pytest.approx((2 / 3 + 1 / 3 + 0) / 3)
    assert scores.as_dict()["per_class"]["absent"] == {"count": 0, "accuracy": None, "iou": None}


def test_samples_serve_a_plain_loader():
    _, splits = prepare([cloud(seed) for seed in range(20)], points=32)
    samples = splits["train"]
    batch = next(iter(torch.utils.data.DataLoader(samples, 4, collate_fn=collate)))
    assert (batch.points.shape, batch.features) == ((4, 32, 3), None)
    torch.testing.assert_close(batch.points.norm(dim=2).amax(1), torch.ones(4))
    np.testing.assert_array_equal(batch.points[1], samples[1, 0].points)
    samples.epoch = 1
    assert not np.array_equal(batch.points[1], samples[1].points)


def test_validation_is_per_class_and_keeps_copies_together():
    _, splits = prepare([cloud(seed % 40) for seed in range(80)])
    assert np.bincount(splits["val"].labels).tolist() == [4, 4]
    assert not set(splits["val"]._digests) & set(splits["train"]._digests)
    assert "val" not in prepare([cloud(seed) for seed in range(6)])[1]


def test_default_features_are_measured_ones_that_every_object_holds():
    def features(clouds, **samples):
        return [feature.name for feature in prepare(clouds, **samples)[0].description.features]

    clouds = [cloud(seed, "red", "green", "blue", "intensity", "gps_time", "classification") for seed in range(4)]
    assert features(clouds) == ["intensity", "red", "green", "blue"]
    assert features(clouds, features="none") == []
    assert features(clouds, features="RGB, gps_time") == ["red", "green", "blue", "gps_time"]
    for name in ("red", "green", "blue"):
        clouds[0].fields[name][:] = 0
    del clouds[1].fields["intensity"]
    assert features(clouds) == []
    with pytest.raises(DataError, match="object 1: it lacks intensity"):
        features(clouds, features="intensity")
    with pytest.raises(UsageError, match="holds labels"):
        features(clouds, features="label")


def test_normals_turn_with_the_points():
    normal = np.array([1, 2, 2]) / 3
    points = np.cross(np.random.default_rng(0).normal(size=(50, 3)), normal)
    plane = PointCloud(points, dict(zip(("nx", "ny", "nz"), np.tile(normal, (50, 1)).T, strict=True)))
    _, splits = prepare([plane, plane], up="y", features="normals", rotate="any", stretch=0.5, mirror=True)
    sample = splits["train"][0]
    np.testing.assert_allclose((sample.points * sample.features).sum(1), 0, atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(sample.features, axis=1), 1, atol=1e-5)


def test_the_up_axis_becomes_z():
    tall = np.random.default_rng(0).random((50, 3)) * [1, 10, 1]
    assert prepare([tall, tall], up="y")[1]["train"][0].points.std(0).argmax() == 2


def test_small_clouds_use_every_point_and_bad_rows_are_counted(caplog):
    holed = cloud(0, size=7)
    holed.positions[:2] = np.nan
    task, splits = prepare([holed, cloud(1, size=1), cloud(2, size=30)])
    assert task.description.samples["points"] == 30
    assert len(np.unique(splits["train"][0].points, axis=0)) == 5
    assert not splits["train"][1].points.any()
    assert "Ignored 2 rows" in caplog.text


def test_mixed_dimensions_are_refused():
    with pytest.raises(DataError, match="object 2: its points are 2D"):
        prepare([cloud(0), cloud(1), np.random.default_rng(0).random((9, 2))])


@pytest.mark.parametrize(("balance", "rare"), [(0, 10), (0.5, 25), (1, 50)])
def test_rare_classes_are_drawn_more_often(balance, rare):
    items = [Item(cloud(seed), "rare" if seed < 10 else "common") for seed in range(100)]
    config = Config(samples={"balance": balance}, train={"validation": 0})
    samples = Classification.prepare(Dataset(splits={"train": items}), config)[1]["train"]
    visits = np.mean(
        [np.bincount(samples.epoch_order(np.random.default_rng(seed)), minlength=100) for seed in range(50)], 0
    )
    assert visits[:10].sum() == pytest.approx(rare, abs=1)
    assert balance or (visits == 1).all()


def test_a_class_that_is_never_predicted_is_named():
    evaluator = Evaluator(["common", "missed", "absent"])
    evaluator.add([0, 0, 1], [0, 0, 0])
    assert evaluator.scores().never_predicted() == ["missed"]
