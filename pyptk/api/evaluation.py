"""Scoring a trained model."""

from pathlib import Path
from typing import Any

from pyptk.api.configuration import read_config
from pyptk.api.datasets import dataset_table, open_dataset
from pyptk.api.inputs import AnyPath
from pyptk.api.prediction import as_predictor
from pyptk.contracts.dataset import Dataset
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
    device: str = "auto",
    **options: Any,
) -> Scores:
    """Score a model file or run folder on a dataset, by default the one it was trained with.

    `split` is by default "test", else "val", else all that the model was not trained on.
    The options are those of `ptk evaluate`.
    """
    predictor = as_predictor(model, device)
    if not isinstance(dataset, Dataset):
        trained_with, samples = _training_data(predictor)
        table = dataset_table(dataset, data)
        if dataset is None or (table["name"] and table["name"] == trained_with.get("name")):
            if data is None:
                options = {key: samples.get(key) for key in ("up", "units")} | {
                    key: value for key, value in options.items() if value is not None
                }
            table = trained_with | table
        if not any(table.values()):
            raise UsageError(f"Name the dataset or folder to score on: ptk evaluate {Path(predictor.path)} FOLDER")
        dataset = open_dataset(table, predictor.card.data.task)
    return predictor.evaluate(dataset, split=split, **options)


def _training_data(predictor: Predictor) -> tuple[dict[str, Any], dict[str, Any]]:
    """The run's [dataset] and [samples] tables. A model file on its own knows only the registered name."""
    folder = RunFolder(predictor.path.parent)
    if predictor.path == folder.model and folder.config.is_file():
        config = read_config(folder.config)
        return config.get("dataset", {}), config.get("samples", {})
    return {"name": predictor.card.dataset}, {}
