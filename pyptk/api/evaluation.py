"""Scoring a trained model."""

from pathlib import Path
from typing import Any

from pyptk.api.configuration import read_config
from pyptk.api.datasets import dataset_table, open_dataset
from pyptk.api.inputs import AnyPath
from pyptk.api.prediction import as_predictor
from pyptk.contracts.dataset import Axis, Dataset
from pyptk.engine.predictor import Predictor
from pyptk.engine.run_folder import RunFolder
from pyptk.errors import UsageError
from pyptk.tasks import Scores


def evaluate(
    model: AnyPath | Predictor,
    dataset: AnyPath | Dataset | None = None,
    *,
    data: AnyPath | None = None,
    split: str | None = None,
    votes: int | None = None,
    up: Axis | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Scores:
    """Score a model file or run folder on a dataset, by default the one it was trained with.

    `split` is by default "test", else "val", else all the objects that the model was not trained on.
    """
    predictor = as_predictor(model, device)
    if not isinstance(dataset, Dataset):
        trained_with, trained_up = _training_data(predictor)
        table = dataset_table(dataset, data)
        if dataset is None or (table["name"] and table["name"] == trained_with.get("name")):
            up = up or (trained_up if data is None else None)
            table = trained_with | table
        if not any(table.values()):
            raise UsageError(f"Name the dataset or folder to score on: ptk evaluate {Path(predictor.path)} FOLDER")
        dataset = open_dataset(table)
    return predictor.evaluate(dataset, split=split, votes=votes, up=up, seed=seed)


def _training_data(predictor: Predictor) -> tuple[dict[str, Any], Axis | None]:
    """The run's [dataset] table and its --up. A model file on its own knows only the registered name."""
    folder = RunFolder(predictor.path.parent)
    if predictor.path == folder.model and folder.config.is_file():
        config = read_config(folder.config)
        return config.get("dataset", {}), config.get("samples", {}).get("up")
    return {"name": predictor.card.dataset}, None
