"""The whole path, on built-in data."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from pyptk import registry
from pyptk.api.datasets import open_dataset
from pyptk.api.inputs import AnyPath, unused_path
from pyptk.api.prediction import load, predict
from pyptk.api.training import Run, train
from pyptk.data.sources import read_source
from pyptk.io import atomic
from pyptk.viz.objects import draw_objects

_RECIPE = "demo"
_SHOWN = 12


@dataclasses.dataclass(frozen=True)
class Demo:
    """prediction: for a file of an unseen object whose class is `truth`."""

    run: Run
    prediction: dict[str, Any]
    truth: str
    picture: Path


def demo(
    output: AnyPath | None = None, *, minutes: float | None = None, device: str = "auto", overwrite: bool = False
) -> Demo:
    """Train pyptk's own model that has a "demo" recipe, score it, predict a file and draw the result."""
    folder = Path(output) if output else unused_path(Path("ptk-demo"))
    example, picture = folder / "example.xyz", folder / "result.png"
    for file in (example, picture):
        atomic.check_writable(file, overwrite=overwrite)
    model = next(
        plugin
        for plugin in registry.models.plugins()
        if plugin.package == registry.OWN_PACKAGE and _RECIPE in plugin.spec.recipes
    )
    run = train(model.name, recipe=_RECIPE, output=folder / "run", minutes=minutes, device=device, overwrite=overwrite)

    items = open_dataset(run.config.dataset, model.spec.task).splits["test"][:_SHOWN]
    clouds, truths = [read_source(item.source) for item in items], [str(item.label) for item in items]
    with atomic.replacing(example) as partial:
        np.savetxt(partial, clouds[0].positions, "%.4f")
    predictor = load(run.path, device=device)
    with atomic.replacing(picture) as partial:
        figure = draw_objects(clouds, truths, list(predictor.predict_each(clouds)), run.scores["test"])
        figure.savefig(partial, format="png")
    return Demo(run, predict(predictor, example)[0], truths[0], picture)
