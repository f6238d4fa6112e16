"""What the reports of runs and of evaluations say."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pyptk.api.configuration import assignments
from pyptk.api.inputs import AnyPath
from pyptk.contracts.card import Card
from pyptk.contracts.dataset import Dataset
from pyptk.engine.predictor import Predictor
from pyptk.engine.run_folder import RunFolder, RunState, toml_text
from pyptk.errors import listed
from pyptk.io import atomic
from pyptk.tasks import Scores
from pyptk.tasks.gallery import Gallery
from pyptk.viz.report import Report

_OBJECTS_SHOWN, _CLOUDS_SHOWN = 12, 3
_FROM_PYTHON = "# It was given Python objects, which a command cannot name. Pass them again to pyptk."


def new_gallery(*, labels_points: bool) -> Gallery:
    return Gallery(_CLOUDS_SHOWN if labels_points else _OBJECTS_SHOWN)


def data_name(table: Mapping[str, Any] | Dataset) -> str:
    """Short, and fit for a folder's name."""
    table = {} if isinstance(table, Dataset) else table
    path = Path(table.get("path") or "data").resolve()
    return str(table.get("name") or (path.name if path.is_dir() else path.stem)).rpartition(":")[2][:100]


def report_run(folder: RunFolder, state: RunState, scores: Sequence[Scores], gallery: Gallery, devices: str) -> None:
    card, config = state.card, state.config
    command = shlex.join(["ptk", "train", "--config", str(folder.config)])
    report = Report(
        f"{card.model.name} on {data_name(config.dataset)}",
        [f"run {folder.path}", *_facts(card), f"{state.seconds / 60:.1f} minutes on {devices}"],
        scores,
        gallery,
        card.data.classes,
        command
        if config.dataset and config.model.get("name")
        else f"{_FROM_PYTHON}train, beside config=...\n{command}",
        toml_text(config.model_dump(mode="json")),
        state.history,
    )
    atomic.write_text(folder.report, report.html())


def report_evaluation(
    path: Path,
    predictors: Sequence[Predictor],
    dataset: AnyPath | Dataset | None,
    title: str,
    options: Mapping[str, Any],
    changes: Mapping[str, Any],
    scores: Sequence[Scores],
    gallery: Gallery,
) -> None:
    """options: those of the command, by their Python names. changes: the tables of --set."""
    card, models = predictors[0].card, [str(predictor.path) for predictor in predictors]
    named = [] if dataset is None or isinstance(dataset, Dataset) else [str(dataset)]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value]
    flags += [f"--set={assignment}" for assignment in assignments(changes)]
    command = shlex.join(["ptk", "evaluate", *models, *named, *flags])
    report = Report(
        f"{card.model.name} on {title}",
        [f"evaluation of {', '.join(models)}", *_facts(card)],
        scores,
        gallery,
        card.data.classes,
        f"{_FROM_PYTHON}evaluate.\n{command}" if isinstance(dataset, Dataset) else command,
        toml_text({"model": {"name": card.model.name, **card.model.settings}, "samples": card.data.samples}),
    )
    atomic.write_text(path, report.html())


def _facts(card: Card) -> list[str]:
    features = listed((feature.name for feature in card.data.features), 3) or "positions only"
    return [f"features: {features}", *([f"{card.steps_done:,} training steps"] if card.steps_done else [])]
