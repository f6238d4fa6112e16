"""The task of naming objects: its loss, its scores and its output."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pyptk.contracts import progress
from pyptk.contracts.card import Description
from pyptk.contracts.config import Config
from pyptk.contracts.dataset import Dataset, Item
from pyptk.contracts.settings import parse
from pyptk.data.classes import choose_classes
from pyptk.data.folder import object_folder
from pyptk.errors import DataError, UsageError, WorkerLostError, listed
from pyptk.tasks.base import Batch, Infer, InputFile, Task
from pyptk.tasks.classification import table
from pyptk.tasks.classification.options import ObjectOptions
from pyptk.tasks.classification.prediction import Namer, Prediction, voted
from pyptk.tasks.classification.tabletop import Detections
from pyptk.tasks.crew import Crew
from pyptk.tasks.gallery import Example, Gallery
from pyptk.tasks.metrics import Evaluator, Scores
from pyptk.tasks.objects import preparation
from pyptk.tasks.objects.reading import Labelled, ObjectReader
from pyptk.tasks.objects.samples import ObjectSamples, Reading, Use
from pyptk.tasks.objects.settings import ObjectSettings

log = logging.getLogger(__name__)

SAME_MESHES = "fresh views of the training meshes"
_FRAMES_A_JOB = 8


class _Group(list[Path]):
    """The files that are named together."""

    def __str__(self) -> str:
        return listed(self, 2)


class Classification(Task[ObjectOptions]):
    name = "classification"
    settings_type = ObjectSettings
    options_type = ObjectOptions
    open_folder = staticmethod(object_folder)

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self._settings = parse(ObjectSettings, description.samples, "samples")
        self._reader = ObjectReader(description, self._settings)

    @classmethod
    def prepare(cls, dataset: Dataset, config: Config, base: Description | None = None) -> tuple[Self, dict[str, Any]]:
        settings = parse(ObjectSettings, config.samples, "samples")
        if len(classes := choose_classes(dataset.class_names(), settings.classes)) < 2:
            raise DataError(f"A classifier needs at least two classes, not only {listed(one.name for one in classes)}.")
        description, splits = preparation.describe(cls.name, dataset, settings, config.train.validation, base)
        task = cls(description)
        return task, {
            name: task._samples(objects, task._reader.as_trained(), **preparation.use_of(name, config))
            for name, objects in splits.items()
        }

    def frame(self) -> str:
        return "Each is a depth camera's view" if self._settings.partial else super().frame()

    def loss(self, logits: Tensor, batch: Batch, label_smoothing: float) -> Tensor:
        return torch.nn.functional.cross_entropy(self._checked(logits), batch.labels, label_smoothing=label_smoothing)

    def score(self, split: ObjectSamples, infer: Infer, votes: int, gallery: Gallery | None = None) -> Scores:
        evaluator = Evaluator(self.class_names)
        with progress.track("Scoring", len(split) * votes) as advance:
            answers = self._checked(voted(split, infer, votes, advance)).softmax(1).numpy()
        evaluator.add(split.labels, answers.argmax(1))
        if gallery:
            for index, (truth, answer) in enumerate(zip(split.labels, answers, strict=True)):
                gallery.offer(partial(self._example, split, index, answer), answer.max() * (answer.argmax() != truth))
        return replace(evaluator.scores(votes), unit="views" if self._settings.partial else "objects", note=split.note)

    def evaluate(
        self, dataset: Dataset, split: str | None, infer: Infer, options: ObjectOptions, gallery: Gallery | None = None
    ) -> Scores:
        name, samples = self._to_score(dataset, split, options)
        return replace(self.score(samples, infer, options.votes, gallery), split=name)

    def examples(
        self, dataset: Dataset, split: str | None, infer: Infer, embed: Infer | None, options: ObjectOptions
    ) -> list[Example]:
        _, samples = self._to_score(dataset, split, options)
        with progress.track("Looking at each", len(samples) * options.votes) as advance:
            answers = voted(samples, infer, options.votes, advance).softmax(1).numpy()
        features = voted(samples, embed, 1).numpy() if embed else [None] * len(samples)
        return [
            self._example(samples, index, answer)._replace(features=features[index])
            for index, answer in enumerate(answers)
        ]

    def _example(self, samples: ObjectSamples, index: int, probabilities: NDArray[np.float32]) -> Example:
        truth, label = self.class_names[samples.labels[index]], self.class_names[probabilities.argmax()]
        name = samples.names[samples.place(index)]
        return Example(name, *samples.picture(index), truth, label, float(probabilities.max()))

    def predict(
        self, items: Iterable[Item], infer: Infer, options: ObjectOptions
    ) -> Iterator[Prediction | Detections | DataError]:
        namer = Namer(self._reader, infer, options)
        return namer.frames(items) if options.tabletop else namer.objects(items)

    def embed(self, item: Item, embed: Infer, options: ObjectOptions) -> NDArray[np.float32]:
        if options.tabletop:
            raise UsageError("embed takes one object. Give it the points at a found object's indices.")
        return Namer(self._reader, embed, options).answers([self._reader.load(item, options)])[0].numpy()

    def predict_files(
        self, files: Sequence[InputFile], output: Path | None, crew: Crew, options: ObjectOptions, model_digest: str
    ) -> Iterator[dict[str, Any] | DataError]:
        paths = [file.path for file in files]
        inputs = [*paths, options.plane] if isinstance(options.plane, Path) else paths
        target = output and table.target_for(output, inputs, overwrite=options.overwrite)
        if not options.units and (self._reader.uses_size or (options.tabletop and self.description.spreads)):
            meshes = f", and meshes in {self.description.mesh_units}" * (self.description.mesh_units not in (None, "m"))
            log.info("Clouds are taken in metres%s. --units says otherwise.", "" if options.tabletop else meshes)
        rows: list[dict[str, Any]] = []
        failures = 0
        if isinstance(options.plane, Path):
            options = options.model_copy(update={"plane": crew.located(options.plane)})
        with progress.track("Predicting", len(paths)) as advance:
            answers = self._spread(
                list(map(crew.located, paths)),
                _FRAMES_A_JOB if options.tabletop else self.inference_batch,
                crew,
                options,
            )
            for path, answer in zip(paths, answers, strict=True):
                if isinstance(answer, DataError):
                    failures += 1
                    yield answer
                else:
                    new = answer.rows(path) if isinstance(answer, Detections) else [{"path": str(path), **vars(answer)}]
                    if not new:
                        log.info("%s: nothing was found on the table.", path)
                    rows += new
                    yield from new
                advance(1)
        if target and failures < len(paths):
            table.write(target, rows, positions=options.tabletop)

    def _spread(
        self, paths: Sequence[Path], size: int, crew: Crew, options: ObjectOptions
    ) -> Iterator[Prediction | Detections | DataError]:
        """In jobs of `size` files. A job that kills its workers is split, so that only the file at fault is lost."""
        groups = [_Group(paths[first : first + size]) for first in range(0, len(paths), size)]
        for group, answers in zip(groups, crew.map(partial(self._named, options), groups), strict=True):
            if isinstance(answers, WorkerLostError):
                yield from self._spread(group, 1, crew, options) if size > 1 else [answers]
            elif isinstance(answers, DataError):
                raise answers
            else:
                yield from answers

    def _named(
        self, options: ObjectOptions, infer: Infer, paths: Sequence[Path]
    ) -> list[Prediction | Detections | DataError]:
        return list(self.predict(map(Item, paths), infer, options))

    def _to_score(self, dataset: Dataset, split: str | None, options: ObjectOptions) -> tuple[str, ObjectSamples]:
        name, objects, reading = self._reader.to_score(dataset, split, self.description.classes, options)
        return name, self._samples(objects, reading, seed=options.seed, use="val" if name == "val" else "score")

    def _samples(self, objects: Sequence[Labelled], reading: Reading, *, seed: int, use: Use) -> ObjectSamples:
        pools, labels = [one.pool for one in objects], [one.label for one in objects]
        samples = ObjectSamples(pools, labels, self.description, reading, seed=seed, use=use)
        samples.names = [Path(str(one.item)).name for one in objects]
        if self._settings.partial and not self.description.digests().isdisjoint(one.mesh for one in objects):
            samples.note = SAME_MESHES
        return samples

    def _checked(self, logits: Tensor) -> Tensor:
        if logits.shape[1:] != (len(self.class_names),):
            raise UsageError(f"The model must give logits (batch, {len(self.class_names)}), not {tuple(logits.shape)}.")
        return logits
