"""Using a trained model."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from torch import nn

from pyptk.api.inputs import AnyPath, input_files
from pyptk.contracts import progress
from pyptk.contracts.dataset import Axis
from pyptk.engine.predictor import Predictor
from pyptk.errors import DataError, SomeFailedError, UsageError
from pyptk.io import atomic, tables

_TABLE_SUFFIXES = (".csv", ".json")


def load(path: AnyPath, *, device: str = "auto", model: nn.Module | None = None) -> Predictor:
    """Open a model file or a run folder. `model` is needed only if an unregistered module was trained."""
    return Predictor(Path(path), device=device, model=model)


def as_predictor(model: AnyPath | Predictor, device: str) -> Predictor:
    return model if isinstance(model, Predictor) else load(model, device=device)


def predict(
    model: AnyPath | Predictor,
    inputs: AnyPath | Iterable[AnyPath],
    *,
    output: AnyPath | None = None,
    votes: int | None = None,
    up: Axis | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> list[dict[str, Any]]:
    """Name the object in each file, or in each file of a folder: its path, label, confidence and probabilities.

    output: a .csv or .json file, or a folder to hold predictions.csv.
    A bad file does not stop the others: `SomeFailedError` comes at the end, with their results.
    """
    files = input_files(inputs)
    target = None if output is None else _target(Path(output), files, overwrite)
    predictor = as_predictor(model, device)

    rows, failures = [], []
    with progress.track("Predicting", len(files)) as advance:
        for file, answer in zip(files, predictor.predict_each(files, votes=votes, up=up, seed=seed), strict=True):
            if isinstance(answer, DataError):
                failures.append(answer)
            else:
                rows.append({"path": str(file), **vars(answer)})
            advance(1)

    if target and rows:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.suffix.lower() == ".json":
            tables.write_json(target, rows)
        else:
            tables.write_csv(target, ("path", "label", "confidence"), rows)
    if failures:
        raise SomeFailedError(failures, rows)
    return rows


def _target(output: Path, files: list[Path], overwrite: bool) -> Path:
    if output.is_dir() or (output.suffix.lower() not in _TABLE_SUFFIXES and len(files) > 1):
        output = output / "predictions.csv"
    elif output.suffix.lower() not in (*_TABLE_SUFFIXES, ".txt", ""):
        raise UsageError(f"An object's label is written as a table: end {output.name} in .csv or .json.")
    if output.exists() and any(file.exists() and output.samefile(file) for file in files):
        raise UsageError(f"{output} is one of the inputs. Write the output somewhere else.")
    atomic.check_writable(output, overwrite=overwrite)
    return output
