import json
from pathlib import Path

import numpy as np
import pytest
import torch

import pyptk
from pyptk.contracts.card import Description
from pyptk.contracts.config import Config
from pyptk.errors import DataError, UsageError
from pyptk.tasks import Parts, collate
from pyptk.tasks.metrics import pooled
from pyptk.tasks.parts.scores import PartEvaluator

TINY = {
    "model.widths": [16, 16],
    "model.first_points": 32,
    "model.points": [8],
    "model.neighbors": [8, 8],
    "model.decoder_widths": [16, 16],
    "model.decoder_neighbors": [3, 3],
    "model.point_width": 16,
    "samples.points": 128,
    "train.batch_size": 8,
    "train.learning_rate": 0.02,
    "train.votes": 2,
}


def two_parts(category, seed, count=200):
    """A ball on a disc, or a rod over a ball. Both use the code 7, each for a part of its own."""
    rng = np.random.default_rng(seed)
    points, upper = rng.normal(size=(count, 3)), rng.random(count) < 0.5
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    shapes = {"lamp": ((1, 1, 1), (2, 2, 0.1)), "pin": ((0.2, 0.2, 1), (1, 1, 1))}[category]
    points = np.where(upper[:, None], points * shapes[0] + [0, 0, 2.5], points * shapes[1])
    return points, np.where(upper, 7, 300 if category == "lamp" else 0)


def save(path, points, labels=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    table = points if labels is None else np.column_stack([points, labels])
    np.savetxt(path, table, "%g", ",", header="x,y,z,Label"[: 5 if labels is None else None], comments="")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for offset, category in enumerate(("lamp", "pin")):
        for number in range(10):
            # The last has more points than a pool keeps.
            shape = two_parts(category, 100 * offset + number, 900 if number == 9 else 200)
            save(folder / ("test" if number > 7 else "train") / category / f"{number}.csv", *shape)
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory, folder):
    return pyptk.train("convpoint-part", folder, epochs=30, overrides=TINY, output=tmp_path_factory.mktemp("run"))


def test_the_metric_on_a_worked_example():
    outline = pyptk.Dataset(splits={}, parts={"a": {0: "x", 1: "y", 2: "z"}, "b": {0: "x", 1: "y"}})
    rest = {"features": (), "dim": 3, "up": "z", "mesh_up": "z", "units": None, "samples": {}, "trained_on": ""}
    description = Description(task="parts", **Parts.outputs(outline), **rest)
    shapes = [
        (0, [0, 0, 1, 1], [0, 1, 1, 1]),  # 1/2, 2/3, and 1 for the part that is in neither
        (0, [0, 0, 0, 0, -1], [0, 0, 0, 2, 1]),  # 3/4, 1, and 0 for the part that is only predicted
        (1, [3, 4], [3, 3]),  # 1/2, 0
    ]
    evaluators = [PartEvaluator(description) for _ in range(3)]
    for number, (category, truth, predicted) in enumerate(shapes):
        for evaluator in (evaluators[0], evaluators[1 + bool(number)]):
            evaluator.add(category, np.array(truth), np.array(predicted))
    whole, *folds = (evaluator.scores(1) for evaluator in evaluators)
    for scores in (whole, pooled(folds)):
        assert scores.instance_miou == pytest.approx((13 / 18 + 7 / 12 + 1 / 4) / 3)
        assert scores.class_miou == pytest.approx(((13 / 18 + 7 / 12) / 2 + 1 / 4) / 2)
        assert (scores.count, scores.overall_accuracy) == (10, 0.7)


@pytest.mark.parametrize("smoothing", [0, 0.2])
def test_the_loss_sees_only_the_categorys_parts(folder, smoothing):
    task, splits = Parts.prepare(Parts.open_folder(folder), Config(samples={"points": 16}))
    batch = collate([splits["train"][0], splits["train"][-1]])
    batch.labels[0, :3] = -1
    logits = torch.randn(2, 16, 4, requires_grad=True)
    own = torch.cat([logits[0, 3:, :2], logits[1, :, 2:]]), torch.cat([batch.labels[0, 3:], batch.labels[1] - 2])
    losses = task.loss(logits, batch, smoothing), torch.nn.functional.cross_entropy(*own, label_smoothing=smoothing)
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits)[0] for loss in losses))
    assert task.loss(logits, batch._replace(labels=batch.labels * 0 - 1), smoothing) == 0


def test_scores_are_of_every_point_and_equal_those_of_the_written_files(run, folder):
    scores = run.scores["test"]
    assert list(scores.per_class) == ["lamp/7", "lamp/300", "pin/0", "pin/7"]
    assert (scores.count, scores.instance_miou > 0.95) == (2200, True)
    assert pyptk.evaluate(run.path) == scores
    assert "instance_miou" in json.loads((run.path / "scores.json").read_text())["test"]
    rows = pyptk.predict(run.path, folder / "test", output="out", confidence=True)
    assert [row["category"] for row in rows] == ["lamp", "lamp", "pin", "pin"]
    assert sum(row["changed"] for row in rows) == round(2200 * (1 - scores.overall_accuracy))
    before, after = (pyptk.read(rows[1][key]) for key in ("path", "output"))
    assert np.array_equal(before.positions, after.positions)
    assert (before.fields["classification"] != after.fields["classification"]).sum() == rows[1]["changed"]
    assert after.fields["confidence"].min() >= 0.5


def test_prediction_keeps_to_the_category_and_to_the_rows(run):
    points, truth = two_parts("pin", 999, 3000)
    points[5] = np.nan
    predictor = pyptk.load(run.path)
    answer = predictor.predict(points + 5e6, category="PIN")
    assert (answer.labels == truth).mean() > 0.95
    assert (answer.labels[5], answer.confidence[5]) == (-1, 0)
    assert set(predictor.predict(points, category="lamp").labels) <= {-1, 7, 300}
    assert len(predictor.predict(points[:1], category="pin").labels) == 1
    assert predictor.embed(points, category="pin").shape == (3000, 16)
    with pytest.raises(DataError, match="--category: lamp, pin"):
        predictor.predict(points)
    with pytest.raises(UsageError, match="Did you mean lamp"):
        predictor.predict(points, category="lamb")


def test_a_flat_folder_is_one_category_and_files_gain_the_field():
    for number in range(3):
        save(f"flat/{number}.csv", *two_parts("pin", number))
    save("new.csv", two_parts("pin", 9)[0])
    run = pyptk.train("convpoint-part", "flat", epochs=1, overrides=TINY)
    pyptk.predict(run.path, "new.csv")
    assert set(pyptk.read("labelled/new.csv").fields["classification"]) <= {0, 7}


def test_predictions_are_never_learned_and_one_category_needs_no_folder():
    for number in range(3):
        save(f"data/pin/{number}.csv", *two_parts("pin", number))
    run = pyptk.train("convpoint-part", "data", epochs=1, overrides=TINY)
    for _ in range(2):
        assert len(pyptk.predict(run.path, "data", output="data/labelled", overwrite=True)) == 3
    assert Parts.open_folder(Path("data")).class_names() == ["pin"]
    assert pyptk.evaluate(run.path, "data/pin", split="train").count == 600


def test_a_rare_part_is_a_class_and_an_unknown_one_is_named(caplog):
    points, labels = two_parts("pin", 0, 20_000)
    rare, other = (
        pyptk.Item(pyptk.PointCloud(points + code, {"classification": np.append(labels[1:], code)}), "pin")
        for code in (3, 4)
    )
    dataset = pyptk.Dataset(task="parts", splits={"train": [rare, rare], "test": [other]})
    assert Parts.prepare(dataset, Config(samples={"points": 16}))[0].class_names == ["pin/0", "pin/3", "pin/7"]
    assert "left out: 4 of pin" in caplog.text


def test_a_link_keeps_its_folders_category_and_a_row_without_a_place_gets_no_part(run):
    points, labels = two_parts("pin", 0)
    points[0] = np.nan
    save("lamp/a.csv", points, np.append(np.nan, labels[1:]))
    Path("pin").mkdir()
    Path("pin/a.csv").symlink_to("../lamp/a.csv")
    (row,) = pyptk.predict(run.path, "pin")
    assert (row["category"], pyptk.read(row["output"]).fields["classification"][0]) == ("pin", -1)


def test_a_model_that_is_told_the_category_is_tuned_on_fewer(folder):
    settings = {"samples.points": 32, "train.steps": 1, "train.votes": 1}
    first = pyptk.train("pointnet2-part", folder, overrides=settings)
    tuned = pyptk.train("pointnet2-part", folder, classes="pin", init_from=first.path, overrides=settings)
    assert list(tuned.scores["test"].per_category) == ["pin"]


def test_a_meshs_labels_are_not_blended():
    mesh = pyptk.Mesh(np.eye(3), {"classification": np.array([2, 2, 40])}, faces=[[0, 1, 2]])
    dataset = pyptk.Dataset(task="parts", splits={"train": [pyptk.Item(mesh, "a")] * 2})
    assert Parts.prepare(dataset, Config())[0].class_names == ["a/2", "a/40"]


@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [
        (None, {}, "no field 'classification'"),
        (np.linspace(0, 1, 200), {}, "whole codes"),
        (np.ones(200), {}, "two parts"),
        (np.arange(200) % 2, {"label_field": "intensity", "features": "intensity"}, "cannot be a feature"),
    ],
)
def test_unusable_labels(labels, options, cause):
    for number in range(2):
        save(f"data/{number}.csv", two_parts("pin", number)[0], labels)
    with pytest.raises((DataError, UsageError), match=cause):
        pyptk.train("convpoint-part", "data", overrides=TINY, **options)
