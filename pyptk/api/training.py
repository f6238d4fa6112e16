"""Starting and resuming runs."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from pyptk import registry
from pyptk.api import configuration
from pyptk.api.datasets import dataset_table
from pyptk.api.inputs import AnyPath, unused_path
from pyptk.api.reporting import data_name
from pyptk.api.runs import NewRun, Run, carry_on, start
from pyptk.contracts.card import ModelReference
from pyptk.contracts.config import Config, overlay
from pyptk.contracts.dataset import Axis, Dataset
from pyptk.contracts.settings import parse
from pyptk.engine import model_file
from pyptk.engine.launch import on_every_rank
from pyptk.engine.parts import Trained
from pyptk.engine.run_folder import RunFolder, model_path
from pyptk.errors import UsageError


def train(
    model: str | nn.Module | None = None,
    dataset: AnyPath | Dataset | None = None,
    *,
    data: AnyPath | None = None,
    output: AnyPath | None = None,
    epochs: int | None = None,
    minutes: float | None = None,
    recipe: str | None = None,
    seed: int | None = None,
    classes: str | Sequence[str] | None = None,
    features: str | Sequence[str] | None = None,
    up: Axis | None = None,
    units: str | None = None,
    label_field: str | None = None,
    views: int | None = None,
    votes: int | None = None,
    config: AnyPath | None = None,
    overrides: configuration.Overrides = (),
    init_from: AnyPath | None = None,
    parts: Mapping[str, AnyPath] | None = None,
    device: str = "auto",
    devices: int | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    started: float | None = None,
) -> Run:
    """Train a model, by name or as a module, on a dataset: a name, a folder, an archive or a `Dataset`.

    The keywords are the options of `ptk train`, `overrides` being --set. `config` may name the model and dataset.
    `minutes` count from `started`, a `time.monotonic()`; by default, from this call.
    """
    started = time.monotonic() if started is None else started
    arguments = {
        "model.name": model if isinstance(model, str) else None,
        "recipe": recipe,
        "seed": seed,
        "init_from": init_from and str(init_from),
        "parts": parts and {name: str(path) for name, path in parts.items()},
        "samples.classes": classes,
        "samples.features": features,
        "samples.up": up,
        "samples.units": units,
        "samples.label_field": label_field,
        "samples.views": views,
        "train": {key: value for key, value in {"epochs": epochs, "minutes": minutes}.items() if value is not None},
        "train.votes": votes,
    }
    from_file = configuration.read_config(Path(config)) if config else {}
    if recipe and from_file.get("recipe", recipe) != recipe:
        raise UsageError(
            f"{config} is for the recipe {from_file['recipe']}, and its settings would hide those of {recipe}."
        )
    named = {} if isinstance(dataset, Dataset) else dataset_table(dataset, data)
    if "name" in named and named["name"] != from_file.get("dataset", {}).get("name", named["name"]):
        del from_file["dataset"]  # The path and settings of another dataset.
    asked = overlay(
        from_file,
        configuration.nested(overrides),
        configuration.nested({key: value for key, value in arguments.items() if value is not None}),
        {"dataset": named},
    )
    given = parse(Config, asked)
    base = _trained(given.init_from) if given.init_from else None
    filled = {name: _trained(path) for name, path in given.parts.items()}
    if base and filled:
        raise UsageError("Give --init-from or --part, not both.")
    module = model if isinstance(model, nn.Module) else None
    own_dataset = dataset if isinstance(dataset, Dataset) else None
    resolved, task_type = configuration.resolve(
        asked,
        base=base and base[0],
        parts={name: card for name, (card, _) in filled.items()},
        own_model=module is not None,
        own_dataset=own_dataset,
    )
    reference = _reference(resolved, module)
    path = Path(output) if output else unused_path(Path("runs") / f"{reference.name}-{data_name(resolved.dataset)}")
    new = NewRun(resolved, task_type, reference, path, module, own_dataset, base, filled, overwrite, dry_run, started)
    return on_every_rank(partial(start, new), device, resolved.train.precision, devices)


def resume(
    run: AnyPath,
    *,
    data: AnyPath | None = None,
    device: str = "auto",
    devices: int | None = None,
    model: nn.Module | None = None,
    dataset: Dataset | None = None,
) -> Run:
    """Carry a run on from its checkpoint, to the end that it would have reached unbroken.

    data: where the data now is, if it moved. model, dataset: the objects that `train` was given, if it was.
    """
    folder = RunFolder(Path(run))
    folder.check_resumable()
    precision = folder.load().state.config.train.precision
    return on_every_rank(partial(carry_on, folder.path, data, model, dataset), device, precision, devices)


def _trained(path: str) -> Trained:
    return model_file.load_model(model_path(Path(path)))


def _reference(config: Config, module: nn.Module | None) -> ModelReference:
    if module is not None:
        return ModelReference(name=type(module).__name__, package=None, settings={})
    settings: dict[str, Any] = dict(config.model)
    plugin = registry.models.get(settings.pop("name"))
    return ModelReference(name=plugin.name, package=plugin.package, settings=settings)
