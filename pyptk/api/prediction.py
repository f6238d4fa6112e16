"""Using a trained model."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from torch import nn

from pyptk.api.inputs import AnyPath, input_files
from pyptk.engine.predictor import Predictor
from pyptk.errors import DataError, SomeFailedError
from pyptk.tasks.base import InputFile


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
    device: str = "auto",
    **options: Any,
) -> list[dict[str, Any]]:
    """Predict each file, or each file of a folder. The options and the rows are those of `ptk predict --json`.

    A bad file does not stop the others: `SomeFailedError` comes at the end, with their results.
    """
    files = [InputFile(*found) for found in input_files(inputs, depth_images=options.get("intrinsics") is not None)]
    answers = list(as_predictor(model, device).predict_files(files, Path(output) if output else None, **options))
    rows = [answer for answer in answers if not isinstance(answer, DataError)]
    if len(rows) < len(answers):
        raise SomeFailedError([answer for answer in answers if isinstance(answer, DataError)], rows)
    return rows
