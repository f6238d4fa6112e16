"""Starting and resuming runs."""

import dataclasses
import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn

import pyptk
from pyptk import registry
from pyptk.api import configuration
from pyptk.api.datasets import dataset_table, open_dataset
from pyptk.api.inputs import AnyPath, unused_path
from pyptk.contracts.card import Card, Description, ModelReference
from pyptk.contracts.config import Config, overlay
from pyptk.contracts.dataset import SPLITS, Axis, Dataset
from pyptk.contracts.settings import parse
from pyptk.engine import budget, model_file, models
from pyptk.engine.learner import Learner
from pyptk.engine.parts import Trained, fill_parts, joined_description
from pyptk.engine.run_folder import RunFolder, RunState, model_path
from pyptk.engine.runner import Runner, make_fabric
from pyptk.engine.schedule import Schedule
from pyptk.engine.trainer import Trainer
from pyptk.errors import DataError, UsageError, listed, unknown_name
from pyptk.io import tables
from pyptk.tasks import Samples, Scores, Task, task_named

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Run:
    """scores: of the final weights, under "val" and "test" where the data has them. A dry run has none.

    description: of the data, as in the model file.
    """

    path: Path
    config: Config = dataclasses.field(repr=False)
    scores: dict[str, Scores] = dataclasses.field(repr=False)
    description: Description = dataclasses.field(repr=False)

    @property
    def model_path(self) -> Path:
        return RunFolder(self.path).model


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
    fabric = make_fabric(device, resolved.train.precision)
    folder = RunFolder(Path(output) if output else _default_folder(reference, resolved))
    folder.check_usable(overwrite=overwrite)

    starting_point = base[0].data if base else joined_description(filled) if filled else None
    task, splits = task_type.prepare(
        own_dataset or open_dataset(resolved.dataset, task_type.name), resolved, starting_point
    )
    if resolved.train.patience and not splits.get("val"):
        raise UsageError(
            "train.patience follows validation, and there is none. Set train.validation, or add a val folder."
        )
    network = models.build_model(reference, task.model_context(), resolved.seed) if module is None else module
    if base:
        models.initialize_from(network, reference, task, *base)
    fill_parts(network, task.description, filled)
    runner = Runner(network, fabric, batch_size=task.inference_batch, workers=resolved.train.workers)
    schedule = Schedule.of(resolved.train, len(splits["train"]), resolved.seed, _phases(network, resolved))
    seconds = 60 * resolved.train.minutes if resolved.train.minutes and not resolved.train.steps else None
    pace = budget.measure_pace(runner, task, schedule, splits["train"]) if seconds or dry_run else None
    if pace and seconds:
        spent = time.monotonic() - started
        steps = pace.steps_within(seconds - spent, schedule, splits)
        resolved = resolved.model_copy(update={"train": resolved.train.model_copy(update={"steps": steps})})
        schedule = Schedule.of(resolved.train, schedule.items, resolved.seed, schedule.shares)
        if (total := spent + pace.seconds(schedule, splits)) > 1.1 * seconds:
            log.warning("Reading and scoring leave too little of --minutes to train. This will take %.1f.", total / 60)
    _announce(runner, task, schedule, splits, pace)
    if dry_run:
        return Run(folder.path, resolved, {}, task.description)

    card = Card(
        model=reference,
        data=task.description,
        dataset=resolved.dataset.get("name"),
        dataset_settings={key: value for key, value in resolved.dataset.items() if isinstance(value, int | float)},
        votes=resolved.train.votes,
        steps=schedule.steps,
        steps_done=0,
        pyptk_version=pyptk.__version__,
    )
    state = RunState(config=resolved, card=card, base=starting_point, fingerprint=splits["train"].fingerprint())
    with folder.locked():
        folder.check_usable(overwrite=overwrite)  # Again: preparing took time.
        folder.clear()
        return _finish(Learner(runner, task, schedule), folder, state, splits, {})


def resume(
    run: AnyPath,
    *,
    data: AnyPath | None = None,
    device: str = "auto",
    model: nn.Module | None = None,
    dataset: Dataset | None = None,
) -> Run:
    """Carry a run on from its checkpoint, to the end that it would have reached unbroken.

    data: where the data now is, if it moved. model, dataset: the objects that `train` was given, if it was.
    """
    folder = RunFolder(Path(run))
    folder.check_resumable()
    with folder.locked():
        checkpoint = folder.load()
        config = checkpoint.state.config
        if not (config.dataset or dataset):
            raise UsageError(
                "This run was given a Dataset object. Resume it in Python: pyptk.resume(run, dataset=...)."
            )
        task_type = task_named(checkpoint.state.card.data.task)
        samples = task_type.settings_type(**config.samples).model_dump(mode="json")
        config = config.model_copy(update={"dataset": config.dataset | dataset_table(None, data), "samples": samples})
        state = checkpoint.state.model_copy(update={"config": config})
        fabric = make_fabric(device, config.train.precision)

        task, splits = task_type.prepare(dataset or open_dataset(config.dataset, task_type.name), config, state.base)
        if splits["train"].fingerprint() != state.fingerprint or _completed(task.description) != _completed(
            state.card.data
        ):
            raise DataError(f"The training data has changed. Put it back, or start a new run with --init-from {run}.")
        network = models.build_model(state.card.model, task.model_context()) if model is None else model
        models.load_weights(network, checkpoint.weights, folder.checkpoint)
        planned, shares = state.card.steps + sum(state.spared.values()), _phases(network, config)
        schedule = Schedule(config.train, len(splits["train"]), config.seed, planned, shares, state.spared)
        runner = Runner(network, fabric, batch_size=task.inference_batch, workers=config.train.workers)
        learner = Learner(runner, task, schedule)
        learner.restore(checkpoint.optimizer, state.scaler)
        log.info("Resuming at step %d of %d, on %s.", state.card.steps_done, schedule.end, fabric.device)
        return _finish(learner, folder, state, splits, checkpoint.best)


def _finish(
    learner: Learner, folder: RunFolder, state: RunState, splits: Mapping[str, Samples], best: dict[str, Tensor]
) -> Run:
    Trainer(learner, folder, state, best).fit(splits["train"], splits.get("val"))
    scores = {
        name: dataclasses.replace(learner.task.score(splits[name], learner.runner.infer, state.card.votes), split=name)
        for name in ("val", "test")
        if name in splits
    }
    for name, found in scores.items():
        if never := found.never_predicted():
            log.warning("In %s, the model never said %s. Train longer, or with more of it.", name, listed(never))
    tables.write_json(folder.scores, {name: found.as_dict() for name, found in scores.items()})
    return Run(folder.path, state.config, scores, learner.task.description)


def _trained(path: str) -> Trained:
    return model_file.load_model(model_path(Path(path)))


def _phases(network: nn.Module, config: Config) -> dict[str, float]:
    """The model's own, or else the recipe's. A part that was given is not trained again."""
    own: Mapping[str, float] = getattr(network, "phases", {})
    for name in config.train.phases.keys() - own.keys() if own else ():
        raise UsageError(unknown_name("phase of this model", name, own))
    shares = {**own, **{name: stage.share for name, stage in config.train.phases.items()}}
    return {name: share for name, share in shares.items() if name not in config.parts}


def _completed(description: Description) -> Description:
    """With the defaults of the settings that a stored description does not name."""
    settings = task_named(description.task).settings_type(**description.samples)
    return description.model_copy(update={"samples": settings.stored()})


def _reference(config: Config, module: nn.Module | None) -> ModelReference:
    if module is not None:
        return ModelReference(name=type(module).__name__, package=None, settings={})
    settings: dict[str, Any] = dict(config.model)
    plugin = registry.models.get(settings.pop("name"))
    return ModelReference(name=plugin.name, package=plugin.package, settings=settings)


def _default_folder(model: ModelReference, config: Config) -> Path:
    dataset = config.dataset.get("name") or Path(config.dataset.get("path", "data")).stem
    return unused_path(Path("runs") / f"{model.name}-{dataset.rpartition(':')[2]}")


def _announce(
    runner: Runner, task: Task[Any], schedule: Schedule, splits: Mapping[str, Samples], pace: budget.Pace | None
) -> None:
    data = task.description
    sizes = ", ".join(f"{len(splits[name]):,} {name}" for name in SPLITS if name in splits)
    log.info("Samples: %s. %s.", sizes, task.frame())
    log.info("%d classes: %s.", len(data.classes), listed((found.name for found in data.classes), 12))
    log.info("Features: %s.", listed((found.name for found in data.features), 12) or "positions only")
    log.info(
        "%s parameters on %s: %s steps of %d%s.",
        f"{sum(parameter.numel() for parameter in runner.model.parameters()):,}",
        runner.fabric.device,
        f"{schedule.steps:,}",
        schedule.batch_size,
        f", about {pace.seconds(schedule, splits) / 60:.1f} minutes" if pace else "",
    )
