"""Resolving a run's configuration. Later wins: the model's recipe, the dataset's, the config file, the arguments."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pyptk import registry
from pyptk.api.datasets import dataset_plugin, dataset_settings
from pyptk.contracts import Recipe
from pyptk.contracts.card import Card
from pyptk.contracts.config import DURATIONS, Config, overlay
from pyptk.contracts.dataset import Dataset
from pyptk.contracts.settings import parse
from pyptk.errors import DataError, UsageError, unknown_name
from pyptk.tasks import Classification, Task, task_named

Overrides = Mapping[str, Any] | Sequence[str]
"""{"train.batch_size": 16}, or as typed after --set: ["train.batch_size=16"]."""

_SLIPS = {
    r"=\s*-?\d+,\d": "Write decimals with a point.",
    r"\\": "Put a Windows path in 'single quotes'.",
    r"=\s*(?!true|false)[^\W\d]|[“”]": 'Put text in "plain quotes".',
}


def read_config(path: Path) -> dict[str, Any]:
    """A TOML file, with its paths taken as relative to itself."""
    try:
        table = tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise DataError(f"{path}: not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise DataError(f"{path}: not TOML: {error}{_faulty_line(text, error)}") from error
    try:
        parse(Config, table)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return with_absolute_paths(table, path.parent)


def _faulty_line(text: str, error: Exception) -> str:
    """With what would be invisible in it, and the remedy for the usual slips."""
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1 if number else -1][:80]
    remedies = [remedy for slip, remedy in _SLIPS.items() if re.search(slip, line)]
    return " ".join([f": {line!r}.", *remedies])


def with_absolute_paths(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    parts = [(table["parts"], name) for name in table.get("parts", ())]
    for holder, key in ((table, "init_from"), (table.get("dataset", {}), "path"), *parts):
        if holder.get(key):
            holder[key] = str((folder / Path(str(holder[key])).expanduser()).resolve())
    return table


def nested(overrides: Overrides) -> dict[str, Any]:
    """Dotted keys as tables."""
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(_assignment, overrides)
    layers = []
    for key, value in pairs:
        for part in reversed(key.split(".")):
            value = {part: value}
        layers.append(value)
    table = overlay(*layers)
    parse(Config, table)
    return with_absolute_paths(table, Path())


def assignments(table: Mapping[str, Any], above: str = "") -> Iterator[str]:
    """What `nested` makes that table from."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from assignments(value, f"{above}{key}.")
        else:
            yield f"{above}{key}={json.dumps(value, ensure_ascii=False)}"


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise UsageError(f"--set takes key=value, such as train.batch_size=16, not '{text}'.")
    numbers = re.sub(r"(?<![^\s,\[-])\.(?=\d)", "0.", value)  # TOML wants a digit before the point.
    for spelling in (value, f"[{value}]", numbers, f"[{numbers}]"):
        try:
            return key, tomllib.loads(f"value = {spelling}")["value"]
        except tomllib.TOMLDecodeError:
            pass
    return key, value


def resolve(
    asked: Mapping[str, Any],
    *,
    base: Card | None,
    parts: Mapping[str, Card],
    own_model: bool,
    own_dataset: Dataset | None,
) -> tuple[Config, type[Task[Any]]]:
    """Put the recipes under what the user asked for, and check and complete every table. Also gives the task.

    base: the model to start from, whose settings replace the recipes'. If it has no features, none are added.
    parts: likewise, each for the model's setting of its name.
    own_model, own_dataset: the user passed that object itself, so it has neither recipes nor settings.
    """
    given = parse(Config, asked)
    if not (own_model or given.model.get("name")):
        raise UsageError("Name a model, as in: ptk train MODEL DATASET. ptk list shows them.")
    model = None if own_model else registry.models.get(str(given.model["name"]))
    recipes = dict(model.spec.recipes) if model else {}
    if given.recipe not in ("default", *recipes):
        raise UsageError(unknown_name("recipe", given.recipe, {"default", *recipes}))
    layers: list[Recipe] = [recipes.get(given.recipe, {})]

    table = overlay(*layers, asked).get("dataset", {})
    if model:
        task = model.spec.task
    elif own_dataset:
        task = own_dataset.task
    else:
        task = registry.datasets.get(str(table["name"])).spec.task if table.get("name") else Classification.name
    if not own_dataset:
        general = dict(dataset_plugin(table, task).spec.recipes.get(given.recipe, {}))
        layers += [general, general.pop("for", {}).get(model and model.name, {})]
    for other in ([own_dataset.task] if own_dataset else []) + [
        card.data.task for card in (base, *parts.values()) if card
    ]:
        if other != task:
            raise UsageError(f"The model is for {task}, and the dataset, --init-from or --part for {other}.")
    if base:
        if not base.data.features:
            layers.append({"samples": {"features": []}})
        if model and base.model.name == model.name:
            layers.append({"model": base.model.settings})
    for name, card in parts.items():
        if model and name not in model.stored_settings({}):
            raise UsageError(f"{model.name} has no part '{name}'.")
        layers.append({"model": {name: card.model.settings} if model else {}})

    config = parse(Config, overlay(*layers, asked))
    if config.train.epochs and config.train.minutes:
        raise UsageError(f"Give the run's length once, by one of {', '.join(DURATIONS)}.")
    settings = {key: value for key, value in config.model.items() if key != "name"}
    if settings and not model:
        raise UsageError("A module object has no settings: build it as you want it.")
    settings_type = task_named(task).settings_type
    for name, stage in config.train.phases.items():
        for key in stage.samples.keys() - settings_type.VARIABLE:
            raise UsageError(unknown_name("setting that a phase can change", key, settings_type.VARIABLE))
        parse(settings_type, stage.samples, f"train.phases.{name}.samples")
    completed = {
        "model": config.model | (model.stored_settings(settings) if model else {}),
        "dataset": {} if own_dataset else config.dataset | dataset_settings(config.dataset, task),
        "samples": parse(settings_type, config.samples, "samples").model_dump(mode="json"),
    }
    return config.model_copy(update=completed), task_named(task)
