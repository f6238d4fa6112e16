"""Using a trained model."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from torch import nn

from pyptk.api.configuration import Overrides, nested
from pyptk.api.inputs import AnyPath, input_files
from pyptk.engine.cluster import Spread
from pyptk.engine.predictor import Predictor
from pyptk.errors import DataError, SomeFailedError
from pyptk.tasks.base import InputFile


def load(
    path: AnyPath, *, device: str = "auto", model: nn.Module | None = None, overrides: Overrides = ()
) -> Predictor:
    """Open a model file or a run folder. `model` is needed only if an unregistered module was trained.

    overrides: settings that need no training, such as {"model.neighbors": [16, 16], "samples.points": 512}.
    """
    return Predictor(Path(path), device=device, model=model, changes=nested(overrides))


def as_predictor(model: AnyPath | Predictor, device: str, overrides: Overrides = ()) -> Predictor:
    if isinstance(model, Predictor) and not overrides:
        return model
    return load(model.path if isinstance(model, Predictor) else model, device=device, overrides=overrides)


def predict(
    model: AnyPath | Predictor,
    inputs: AnyPath | Iterable[AnyPath],
    *,
    output: AnyPath | None = None,
    device: str = "auto",
    workers: int | None = None,
    cluster: str | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Predict each file, or each file of a folder. The options and the rows are those of `ptk predict --json`.

    A bad file does not stop the others: `SomeFailedError` comes at the end, with their results.
    """
    files = [InputFile(*found) for found in input_files(inputs, depth_images=options.get("intrinsics") is not None)]
    spread = None if cluster is None and workers is None else Spread(cluster, workers, device)
    predictor = as_predictor(model, "cpu" if spread else device)
    answers = list(predictor.predict_files(files, Path(output) if output else None, spread, **options))
    rows = [answer for answer in answers if not isinstance(answer, DataError)]
    if len(rows) < len(answers):
        raise SomeFailedError([answer for answer in answers if isinstance(answer, DataError)], rows)
    return rows
