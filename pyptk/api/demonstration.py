"""The whole path, for objects and for scenes, on built-in data."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pyptk import io, registry
from pyptk.api.datasets import open_dataset
from pyptk.api.inputs import AnyPath, unused_path
from pyptk.api.prediction import load, predict
from pyptk.api.runs import Run
from pyptk.api.training import train
from pyptk.cloud import LABEL_FIELD
from pyptk.contracts.dataset import Item
from pyptk.data.sources import read_source
from pyptk.engine.predictor import Predictor
from pyptk.io import atomic
from pyptk.tasks import Classification, Scenes
from pyptk.tasks.gallery import Example
from pyptk.tasks.scenes.targets import class_indices
from pyptk.viz import colors, pictures
from pyptk.viz.objects import draw_objects

_RECIPE = "demo"
_SHOWN = 12
_Shown = tuple[dict[str, Any], Callable[[Path], object]]
"""A prediction's row, and what saves its picture."""


@dataclasses.dataclass(frozen=True)
class Demo:
    """prediction: the row of `ptk predict --json`, for a file that the model has not seen."""

    run: Run
    prediction: dict[str, Any]
    picture: Path


def demo(
    output: AnyPath | None = None, *, minutes: float | None = None, device: str = "auto", overwrite: bool = False
) -> list[Demo]:
    """For each task, train pyptk's own model that has a "demo" recipe, score it, predict a file and draw the result."""
    folder = Path(output) if output else unused_path(Path("ptk-demo"))
    shows = {Classification.name: ("objects", ".xyz", _name_objects), Scenes.name: ("scene", ".laz", _label_scene)}
    for name, suffix, _ in shows.values():
        for file in (f"{name}{suffix}", f"{name}.png"):
            atomic.check_writable(folder / file, overwrite=overwrite)
    done = []
    for model in registry.models.plugins():
        if model.package == registry.OWN_PACKAGE and _RECIPE in model.spec.recipes:
            name, suffix, show = shows[model.spec.task]
            run = train(
                model.name, recipe=_RECIPE, output=folder / name, minutes=minutes, device=device, overwrite=overwrite
            )
            items = open_dataset(run.config.dataset, model.spec.task).splits["test"]
            prediction, save = show(run, load(run.path, device=device), items, folder / f"{name}{suffix}")
            done.append(Demo(run, prediction, folder / f"{name}.png"))
            with atomic.replacing(done[-1].picture) as unfinished:
                save(unfinished)
    return done


def _name_objects(run: Run, predictor: Predictor, items: Sequence[Item], file: Path) -> _Shown:
    clouds, truths = [read_source(item.source) for item in items[:_SHOWN]], [str(item.label) for item in items[:_SHOWN]]
    with atomic.replacing(file) as unfinished:
        np.savetxt(unfinished, clouds[0].positions, "%.4f", header=f"a synthetic {truths[0]}")
    answers = zip(clouds, truths, predictor.predict_each(clouds), strict=True)
    examples = [
        Example("", cloud.positions, None, truth, said.label, said.confidence) for cloud, truth, said in answers
    ]
    figure = draw_objects(examples, run.scores["test"])
    return predict(predictor, file)[0], partial(figure.savefig, format="png")


def _label_scene(run: Run, predictor: Predictor, items: Sequence[Item], file: Path) -> _Shown:
    (row,) = predict(predictor, str(items[0]), output=file, overwrite=True)
    clouds = [io.read(row[key]) for key in ("path", "output")]
    truth, predicted = (class_indices(predictor.card.data.classes, cloud.fields[LABEL_FIELD]) for cloud in clouds)
    keys = colors.class_keys(predictor.card.data.classes, asprs=True)
    panels = {
        "The truth, in a tile that the model has not seen": colors.by_group(truth, keys),
        f"Predicted: mean IoU {run.scores['test'].mean_iou:.1%}": colors.by_group(predicted, keys),
    }
    return row, partial(pictures.with_legend(clouds[0].positions, panels).save, format="png")
