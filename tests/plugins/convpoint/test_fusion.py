from pathlib import Path

import laspy
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import pyptk
from pyptk import registry
from pyptk.errors import DataError, UsageError

PALETTE = np.random.default_rng(0).integers(30, 226, (15, 3))


@pytest.fixture(scope="module")
def colored(tmp_path_factory, tiles):
    folder = tmp_path_factory.mktemp("colored")
    for path in tiles.rglob("*.laz"):
        las = laspy.convert(laspy.read(path), point_format_id=7)
        noise = np.random.default_rng(0).integers(-30, 30, (len(las.points), 3))
        las.red, las.green, las.blue = ((PALETTE[las.classification] + noise) * 257).T
        (folder / path.parent.name).mkdir(exist_ok=True)
        las.write(folder / path.relative_to(tiles))
    return folder


@pytest.fixture(scope="module")
def settings(tiny_scenes):
    network = {key.removeprefix("model."): value for key, value in tiny_scenes.items() if key.startswith("model.")}
    rest = {key: value for key, value in tiny_scenes.items() if not key.startswith("model.")}
    return rest | {"model.color": network, "model.geometry": network, "model.widths": [8], "train.steps": 96}


@pytest.fixture(scope="module")
def bases(tmp_path_factory, colored, tiny_scenes):
    settings, folder = tiny_scenes | {"train.steps": 30}, tmp_path_factory.mktemp("bases")
    return {
        name: pyptk.train("convpoint-seg", colored, features=features, overrides=settings, output=folder / name).path
        for name, features in (("color", "intensity,rgb"), ("geometry", "intensity"))
    }


def test_it_has_the_published_size():
    model = registry.models.create("convpoint-fusion", in_channels=3, num_classes=13)
    sizes = [sum(parameter.numel() for parameter in part.parameters()) for part in (model, model.color, model.geometry)]
    assert sizes == [473_039 + 2_332_221 + 2_330_173, 2_332_221, 2_330_173]


def test_it_starts_as_the_sum_of_its_bases_and_trains_one_part_at_a_time():
    model = registry.models.create(
        "convpoint-fusion", in_channels=4, num_classes=3, channel_names=["a", "red", "green", "blue"]
    )
    points, features, seeds = torch.rand(2, 40, 3), torch.rand(2, 40, 4), torch.arange(2)
    summed = model.eval().color(points, features, seeds=seeds) + model.geometry(points, features[..., :1], seeds=seeds)
    torch.testing.assert_close(model(points, features, seeds=seeds), summed)
    for phase, trained in (("color", {"color"}), ("geometry", {"geometry"}), ("fusion", {"blocks", "head"})):
        model.phase = phase
        model.train().zero_grad()
        model(points, features).sum().backward()
        assert {name.split(".")[0] for name, one in model.named_parameters() if one.grad is not None} == trained
        assert (model.color.training, model.geometry.training) == (phase == "color", phase == "geometry")


def test_one_command_trains_all_stages(colored, tiles, settings):
    run = pyptk.train("convpoint-fusion", colored, overrides=settings)
    assert run.scores["test"].overall_accuracy > 0.9
    assert pyptk.evaluate(run.path, tiles).overall_accuracy > 0.8

    predictor, las = pyptk.load(run.path), laspy.read(colored / "test/c.laz")
    deep = predictor.predict(colored / "test/c.laz").labels
    las.red, las.green, las.blue = las.red // 257, las.green // 257, las.blue // 257
    las.write("8-bit.laz")
    assert np.mean(predictor.predict("8-bit.laz").labels == deep) > 0.999


def test_existing_bases_stay_as_they_are_and_the_geometry_one_labels_files_without_color(colored, tiles, bases):
    settings = {"samples.points": 256, "samples.variants": 2, "train.steps": 5, "train.votes": 2}
    run = pyptk.train("convpoint-fusion", colored, features="intensity,rgb", parts=bases, overrides=settings)
    fused = load_file(run.model_path)
    for part, path in bases.items():
        assert all(fused[f"{part}.{name}"].equal(one) for name, one in load_file(path / "model.safetensors").items())
    assert fused["head.weight"].any()

    black = laspy.convert(laspy.read(tiles / "test/c.laz"), point_format_id=7)
    black.write("black.laz")
    expected = pyptk.load(bases["geometry"]).predict("black.laz", votes=2).labels
    for path in (tiles / "test/c.laz", Path("black.laz")):
        assert np.array_equal(pyptk.load(run.path).predict(path).labels, expected)
        with pytest.raises(DataError, match="has no red, green, blue"):
            pyptk.load(bases["color"]).predict(path)


def test_bases_that_do_not_fit(colored, bases):
    def train(parts, **options):
        options = {"features": "intensity,rgb", "overrides": {"samples.varied": 0}} | options
        pyptk.train("convpoint-fusion", colored, parts=parts, dry_run=True, **options)

    with pytest.raises(UsageError, match=r"features differ .* blue, green, red"):
        train({"color": bases["geometry"], "geometry": bases["color"]})
    with pytest.raises(UsageError, match="other classes"):
        train(bases, classes="2,6")
    with pytest.raises(UsageError, match="no part 'colour'"):
        train({"colour": bases["color"]})
    with pytest.raises(UsageError, match="needs colour"):
        train(None, features="none")
