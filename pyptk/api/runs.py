"""Carrying out a run, as one of its ranks."""

import dataclasses
import logging
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning_fabric import Fabric
from torch import Tensor, nn

import pyptk
from pyptk.api.datasets import check_installed, dataset_plugin, dataset_table, open_dataset
from pyptk.api.inputs import AnyPath
from pyptk.api.reporting import new_gallery, report_run
from pyptk.contracts.card import Card, Description, ModelReference
from pyptk.contracts.config import Config
from pyptk.contracts.dataset import SPLITS, Dataset
from pyptk.engine import budget, models
from pyptk.engine.learner import Learner
from pyptk.engine.parts import Trained, fill_parts, joined_description
from pyptk.engine.ranks import Ranks
from pyptk.engine.run_folder import OthersFolder, RunFolder, RunState
from pyptk.engine.runner import Runner
from pyptk.engine.schedule import Schedule
from pyptk.engine.trainer import Trainer
from pyptk.errors import DataError, UsageError, listed, unknown_name
from pyptk.tasks import Samples, Scores, Task, task_named

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Run:
    """scores: of the final weights, under "val" and "test" where the data has them. A dry run has none.

    description: of the data, as in the model file. rank: under torchrun or srun, this process's; 0 is the writer.
    """

    path: Path
    config: Config = dataclasses.field(repr=False)
    scores: dict[str, Scores] = dataclasses.field(repr=False)
    description: Description = dataclasses.field(repr=False)
    rank: int = dataclasses.field(default=0, repr=False)

    @property
    def model_path(self) -> Path:
        return RunFolder(self.path).model

    @property
    def report_path(self) -> Path:
        return RunFolder(self.path).report


@dataclasses.dataclass(frozen=True)
class NewRun:
    """All that `train` has settled before any data is read. module, dataset: the user's own objects."""

    config: Config
    task_type: type[Task[Any]]
    reference: ModelReference
    path: Path
    module: nn.Module | None
    dataset: Dataset | None
    base: Trained | None
    parts: Mapping[str, Trained]
    overwrite: bool
    dry_run: bool
    started: float


def start(new: NewRun, fabric: Fabric) -> Run:
    resolved, base, ranks = new.config, new.base, Ranks.of(fabric)
    folder = _folder(ranks.first(new.path), ranks)
    folder.check_usable(overwrite=new.overwrite)
    starting_point = base[0].data if base else joined_description(new.parts) if new.parts else None
    task, splits = new.task_type.prepare(
        new.dataset or open_dataset(resolved.dataset, new.task_type.name), resolved, starting_point
    )
    if resolved.train.patience and not splits.get("val"):
        raise UsageError(
            "train.patience follows validation, and there is none. Set train.validation, or add a val folder."
        )
    reference, network = new.reference, new.module
    if network is None:
        network, reference = models.build_new_model(reference, task.model_context(), resolved.seed)
    if base:
        models.initialize_from(network, reference, task, *base)
    fill_parts(network, task.description, new.parts)
    runner = Runner(network, fabric, batch_size=task.inference_batch, workers=resolved.train.workers)
    schedule = Schedule.of(resolved.train, len(splits["train"]), resolved.seed, _phases(network, resolved))
    _align(runner, schedule, resolved, splits["train"])
    seconds = 60 * resolved.train.minutes if resolved.train.minutes and not resolved.train.steps else None
    pace = budget.measure_pace(runner, task, schedule, splits["train"]) if seconds or new.dry_run else None
    if pace and seconds:
        spent = ranks.first(time.monotonic() - new.started)
        steps = pace.steps_within(seconds - spent, schedule, splits)
        resolved = resolved.model_copy(update={"train": resolved.train.model_copy(update={"steps": steps})})
        schedule = Schedule.of(resolved.train, schedule.items, resolved.seed, schedule.shares)
        if (total := spent + pace.seconds(schedule, splits)) > 1.1 * seconds:
            log.warning("Reading and scoring leave too little of --minutes to train. This will take %.1f.", total / 60)
    _announce(runner, task, schedule, splits, pace)
    if new.dry_run:
        return Run(folder.path, resolved, {}, task.description, ranks.own)

    card = Card(
        model=reference,
        data=task.description,
        dataset=resolved.dataset.get("name"),
        dataset_package=dataset_plugin(resolved.dataset, task.name).package if resolved.dataset.get("name") else None,
        dataset_settings={key: value for key, value in resolved.dataset.items() if isinstance(value, int | float)},
        votes=resolved.train.votes,
        steps=schedule.steps,
        steps_done=0,
        pyptk_version=pyptk.__version__,
    )
    state = RunState(config=resolved, card=card, base=starting_point, fingerprint=splits["train"].fingerprint())
    with folder.locked():
        folder.check_usable(overwrite=new.overwrite)  # Again: preparing took time.
        folder.clear()
        return _finish(Learner(runner, task, schedule), folder, state, splits, {})


def carry_on(path: Path, data: AnyPath | None, model: nn.Module | None, dataset: Dataset | None, fabric: Fabric) -> Run:
    folder = _folder(path, Ranks.of(fabric))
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

        if not dataset:
            check_installed(config.dataset, state.card)
        task, splits = task_type.prepare(dataset or open_dataset(config.dataset, task_type.name), config, state.base)
        if splits["train"].fingerprint() != state.fingerprint or _completed(task.description) != _completed(
            state.card.data
        ):
            raise DataError(f"The training data has changed. Put it back, or start a new run with --init-from {path}.")
        network = models.build_model(state.card.model, task.model_context()) if model is None else model
        models.load_weights(network, checkpoint.weights, folder.checkpoint)
        planned, shares = state.card.steps + sum(state.spared.values()), _phases(network, config)
        schedule = Schedule(config.train, len(splits["train"]), config.seed, planned, shares, state.spared)
        runner = Runner(network, fabric, batch_size=task.inference_batch, workers=config.train.workers)
        _align(runner, schedule, config, splits["train"])
        learner = Learner(runner, task, schedule)
        learner.restore(checkpoint.optimizer, state.scaler)
        log.info("Resuming at step %d of %d, on %s.", state.card.steps_done, schedule.end, _devices(runner))
        return _finish(learner, folder, state, splits, checkpoint.best)


def _finish(
    learner: Learner, folder: RunFolder, state: RunState, splits: Mapping[str, Samples], best: dict[str, Tensor]
) -> Run:
    state = Trainer(learner, folder, state, best).fit(splits["train"], splits.get("val"))
    task, runner = learner.task, learner.runner
    scored, gallery = (
        [name for name in ("val", "test") if name in splits],
        new_gallery(labels_points=task.labels_points),
    )
    scores = {}
    for name in scored:
        found = task.score(splits[name], runner.infer, state.card.votes, gallery if name == scored[-1] else None)
        scores[name] = dataclasses.replace(found, split=name)
    for name, found in scores.items():
        if never := found.never_predicted():
            log.warning("In %s, the model never said %s. Train longer, or with more of it.", name, listed(never))
    folder.save_scores({name: found.as_dict() for name, found in scores.items()})
    if not runner.ranks.own:
        report_run(folder, state, list(reversed(scores.values())), gallery, _devices(runner))
    return Run(folder.path, state.config, scores, task.description, runner.ranks.own)


def _folder(path: Path, ranks: Ranks) -> RunFolder:
    return OthersFolder(path) if ranks.own else RunFolder(path)


def _align(runner: Runner[Fabric], schedule: Schedule, config: Config, training: Samples) -> None:
    """Refuse ranks that are not doing one and the same run, and give them the same weights."""
    ranks = runner.ranks
    if ranks.size == 1:
        return
    if schedule.batch_size < 2 * ranks.size:
        raise UsageError(
            f"A batch of {schedule.batch_size} is too small to share among {ranks.size} processes. "
            f"Use fewer, or at least --set train.batch_size={2 * ranks.size} and as many training samples."
        )
    own = {"settings": config.model_dump(exclude={"dataset": {"path"}}), "training data": training.fingerprint()}
    for rank, theirs in enumerate(each := ranks.gathered(own)):
        for what in (what for what in own if theirs[what] != each[0][what]):
            raise UsageError(f"Rank {rank} has other {what} than rank 0. Give all the same command and the same files.")
    ranks.copy_first([*runner.model.parameters(), *runner.model.buffers()])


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


def _announce(
    runner: Runner[Fabric], task: Task[Any], schedule: Schedule, splits: Mapping[str, Samples], pace: budget.Pace | None
) -> None:
    data = task.description
    sizes = ", ".join(f"{len(splits[name]):,} {name}" for name in SPLITS if name in splits)
    log.info("Samples: %s. %s.", sizes, task.frame())
    log.info("%d classes: %s.", len(data.classes), listed((found.name for found in data.classes), 12))
    log.info("Features: %s.", listed((found.name for found in data.features), 12) or "positions only")
    log.info(
        "%s parameters on %s: %s steps of %d%s.",
        f"{sum(parameter.numel() for parameter in runner.model.parameters()):,}",
        _devices(runner),
        f"{schedule.steps:,}",
        schedule.batch_size,
        f", about {pace.seconds(schedule, splits) / 60:.1f} minutes" if pace else "",
    )


def _devices(runner: Runner[Fabric]) -> str:
    device, size = runner.host.device, runner.ranks.size
    return str(device) if size == 1 else f"{size} {device.type} processes"
