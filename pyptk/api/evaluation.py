"""Scoring trained models, here or on a benchmark's server."""

import dataclasses
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pyptk.api.configuration import Overrides, nested, read_config
from pyptk.api.datasets import check_installed, dataset_table, open_dataset
from pyptk.api.inputs import AnyPath, unused_path
from pyptk.api.pictures import Pictures
from pyptk.api.prediction import as_predictor
from pyptk.api.reporting import data_name, new_gallery, report_evaluation
from pyptk.contracts.config import overlay
from pyptk.contracts.dataset import Dataset
from pyptk.contracts.settings import split_numbers
from pyptk.engine.predictor import Predictor
from pyptk.engine.run_folder import REPORT, RunFolder
from pyptk.errors import UsageError
from pyptk.io import atomic
from pyptk.tasks import Scores
from pyptk.tasks.metrics import pooled

log = logging.getLogger(__name__)

Model = AnyPath | Predictor
_Fold = tuple[dict[str, Any] | Dataset, dict[str, Any]]
"""The dataset or its table, and the options that the run's own files were read with, if it is those."""


def evaluate(
    model: Model | Sequence[Model],
    dataset: AnyPath | Dataset | None = None,
    *,
    data: AnyPath | None = None,
    split: str | None = None,
    votes: int | str | Sequence[int] | None = None,
    points: int | None = None,
    overrides: Overrides = (),
    output: AnyPath | None = None,
    report: bool = True,
    plots: AnyPath | None = None,
    overwrite: bool = False,
    device: str = "auto",
    **options: Any,
) -> Scores:
    """Score a model file or run folder on a dataset, by default the one it was trained with.

    Several models are folds: each is scored on its own test data, and their confusion matrices are summed.
    `split` is by default "test", else "val", else all that the model was not trained on.
    The report goes into the folder `output`, by default a new one in evaluations/.
    The options are those of `ptk evaluate`, `overrides` being --set. Several `votes` are each scored.
    """
    models = [model] if isinstance(model, str | os.PathLike | Predictor) else model
    changes = overlay(nested(overrides), {"samples": {"points": points}} if points is not None else {})
    predictors = [as_predictor(one, device, changes) for one in models]
    folds = _folds(predictors, dataset, data)
    given = {key: value for key, value in options.items() if value is not None}
    counts, first, name = _vote_counts(votes), predictors[0], data_name(folds[0][0])
    if output and not report:
        raise UsageError("-o is where the report goes, so leave out --no-report.")
    folder = Path(output) if output else unused_path(Path("evaluations") / f"{first.card.model.name}-{name}")
    if report:
        atomic.check_writable(folder / REPORT, overwrite=overwrite)
    pictures = Pictures(Path(plots), first, overwrite=overwrite) if plots else None

    jobs = [(one, _opened(source, one), usual | given) for one, (source, usual) in zip(predictors, folds, strict=True)]
    gallery, each = new_gallery(labels_points=first.labels_points), []
    for count in counts:
        shown = gallery if report and count == counts[-1] else None
        found = [one.evaluate(opened, split=split, votes=count, gallery=shown, **asked) for one, opened, asked in jobs]
        each.append(pooled(found))
    scores = dataclasses.replace(each[-1], by_votes=each) if len(each) > 1 else each[0]
    if pictures:
        pictures.draw(scores, first.examples(jobs[0][1], split=split, votes=counts[-1], **jobs[0][2]))
    if not report:
        return scores
    typed = {"data": data, "split": split, "votes": votes and ",".join(map(str, counts))} | given
    report_evaluation(folder / REPORT, predictors, dataset, name, typed, changes, each[::-1], gallery)
    log.info("The report is %s.", folder / REPORT)
    return dataclasses.replace(scores, report=str(folder / REPORT))


def _folds(predictors: Sequence[Predictor], dataset: AnyPath | Dataset | None, data: AnyPath | None) -> list[_Fold]:
    folds = [_data_for(predictor, dataset, data) for predictor in predictors]
    for predictor, fold in zip(predictors, folds, strict=True):
        if folds.count(fold) > 1:
            raise UsageError(f"{predictor.path} has the same test data as another of the runs, so they are not folds.")
        if predictor.card.data.classes != predictors[0].card.data.classes:
            raise UsageError(f"{predictor.path} has other classes than {predictors[0].path}, so they are not folds.")
    return folds


def _vote_counts(votes: int | str | Sequence[int] | None) -> Sequence[int | None]:
    """Rising. None is the model's own."""
    if votes is None:
        return [None]
    words = [str(word) for word in np.atleast_1d(split_numbers(votes))]
    if not words or not all(word.isdecimal() and int(word) for word in words):
        raise UsageError(f"--votes takes whole numbers from 1, such as 8 or 1,4,16, not '{votes}'.")
    return sorted(set(map(int, words)))


def submission(
    model: Model,
    dataset: AnyPath | Dataset | None = None,
    *,
    data: AnyPath | None = None,
    output: AnyPath = "submission",
    device: str = "auto",
    **options: Any,
) -> list[Path]:
    """Label a benchmark's test clouds, and write the files that its server scores into the folder `output`."""
    predictor = as_predictor(model, device)
    benchmark = _opened(_data_for(predictor, dataset, data)[0], predictor)
    if not benchmark.submission:
        raise UsageError("This dataset has no clouds for a benchmark's server, or its local copy lacks them.")
    return predictor.write_submission(benchmark, Path(output), **options)


def _opened(source: dict[str, Any] | Dataset, predictor: Predictor) -> Dataset:
    if isinstance(source, Dataset):
        return source
    check_installed(source, predictor.card)
    return open_dataset(source, predictor.card.data.task)


def _data_for(predictor: Predictor, dataset: AnyPath | Dataset | None, data: AnyPath | None) -> _Fold:
    if isinstance(dataset, Dataset):
        return dataset, {}
    trained_with, samples = _training_data(predictor)
    table, usual = dataset_table(dataset, data), {}
    if dataset is None or (table["name"] and table["name"] == trained_with.get("name")):
        table, usual = trained_with | table, {} if data else {key: samples.get(key) for key in ("up", "units")}
        if predictor.card.data.mesh_units:
            usual.pop("units", None)
    if not any(table.values()):
        raise UsageError(f"Name the dataset or folder to score on: ptk evaluate {Path(predictor.path)} FOLDER")
    return table, usual


def _training_data(predictor: Predictor) -> tuple[dict[str, Any], dict[str, Any]]:
    """The run's [dataset] and [samples] tables. A model file on its own knows no path."""
    folder = RunFolder(predictor.path.parent)
    if predictor.path == folder.model and folder.config.is_file():
        config = read_config(folder.config)
        return config.get("dataset", {}), config.get("samples", {})
    return {"name": predictor.card.dataset, **predictor.card.dataset_settings}, {}
