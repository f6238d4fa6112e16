import numpy as np
import pytest

import pyptk
from pyptk import registry
from pyptk.data.sources import read_source

OPTIONS = {"parts": {"category": "airplane"}, "scenes": {"units": "m"}}


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize("name", registry.models.names())
def test_it_trains_saves_reloads_and_predicts_the_same(name, recipe, briefly_trained):
    run = briefly_trained(name, recipe)
    assert pyptk.evaluate(run.model_path) == run.scores["test"]

    settings = dict(run.config.dataset)
    cloud = read_source(registry.datasets.create(settings.pop("name"), **settings).splits["test"][0].source)
    options = OPTIONS.get(run.description.task, {})
    first, second = (pyptk.load(run.model_path).predict(cloud, **options) for _ in range(2))
    np.testing.assert_equal(vars(first), vars(second))
    assert np.isfinite(first.confidence).all()
