import numpy as np
import pytest

import pyptk
from pyptk import registry
from pyptk.data.sources import read_source

DATA = {
    "classification": ("shapes", {"dataset": {"train": 1, "test": 1, "points": 64}}, {}),
    "parts": ("parts", {"dataset": {"train": 1, "test": 1, "points": 64}}, {"category": "airplane"}),
    "scenes": ("town", {"dataset": {"train": 1, "lots": 1, "density": 1}, "samples.varied": 0}, {"units": "m"}),
}


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize("name", registry.models.names())
def test_it_trains_saves_reloads_and_predicts_the_same(name, recipe):
    dataset, settings, options = DATA[registry.models.get(name).spec.task]
    small = {"samples.points": 64, "train": {"steps": 3, "batch_size": 2, "votes": 1, "patience": None}}
    if dataset == "town":
        small |= {"samples": {"points": 256, "step": None, "features": ["intensity"]}}
    run = pyptk.train(name, dataset, recipe=recipe, overrides=settings | small)
    assert pyptk.evaluate(run.model_path) == run.scores["test"]

    cloud = read_source(registry.datasets.create(dataset, **settings["dataset"]).splits["test"][0].source)
    first, second = (pyptk.load(run.model_path).predict(cloud, **options) for _ in range(2))
    np.testing.assert_equal(vars(first), vars(second))
    assert np.isfinite(first.confidence).all()
