"""Loss, scores and prediction for parts."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pyptk import io
from pyptk.cloud import LABEL_FIELD, PointCloud
from pyptk.contracts import progress
from pyptk.contracts.card import Class, Description
from pyptk.contracts.config import Config
from pyptk.contracts.dataset import Dataset, Item
from pyptk.contracts.settings import parse
from pyptk.data.classes import class_indices
from pyptk.data.features import named_fields
from pyptk.data.folder import ONLY_CATEGORY, label_key, part_folder
from pyptk.data.sources import naming, read_source
from pyptk.errors import DataError, UsageError, listed, unknown_name
from pyptk.io import atomic
from pyptk.tasks.base import Batch, Infer, InputFile, Task
from pyptk.tasks.crew import Crew
from pyptk.tasks.gallery import Comparison, Gallery, wrong_share
from pyptk.tasks.labels import Copy, PointLabels, code_type, copied, output_codes, targets_of
from pyptk.tasks.metrics import Scores
from pyptk.tasks.objects import preparation
from pyptk.tasks.objects.reading import Labelled, ObjectReader
from pyptk.tasks.parts import classes
from pyptk.tasks.parts.samples import PartSamples, at_every_point
from pyptk.tasks.parts.scores import PartEvaluator
from pyptk.tasks.parts.settings import PartOptions, PartSettings

NO_PART = -1


class Parts(Task[PartOptions]):
    name = "parts"
    settings_type = PartSettings
    options_type = PartOptions
    headline = "instance_miou"
    inference_batch = 16
    labels_points = True
    sample_context: ClassVar = {"num_categories": 2}
    open_folder = staticmethod(part_folder)

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self._settings = parse(PartSettings, description.samples, "samples")
        self._label_field = self._settings.label_field or LABEL_FIELD
        self._reader = ObjectReader(description, self._settings)
        self._spans = classes.spans(description)
        self._allowed = torch.zeros(len(self._spans), len(description.classes), dtype=torch.bool)
        for row, span in zip(self._allowed, self._spans, strict=True):
            row[span] = True

    def model_context(self) -> dict[str, Any]:
        return super().model_context() | {"num_categories": len(self._spans)}

    @classmethod
    def outputs(cls, outline: Dataset) -> dict[str, Any]:
        categories = tuple(Class(name=name, codes=(name,)) for name in outline.parts)
        return {"classes": classes.part_classes(outline.parts), "categories": categories}

    @classmethod
    def prepare(cls, dataset: Dataset, config: Config, base: Description | None = None) -> tuple[Self, dict[str, Any]]:
        settings = parse(PartSettings, config.samples, "samples")
        field = settings.label_field or LABEL_FIELD
        known, splits = preparation.describe(cls.name, dataset, settings, config.train.validation, base, field)
        found: list[set[int]] = [set() for _ in known.classes]
        for one in splits["train"]:
            found[one.label] |= classes.every_code(one, field)
        parts = {
            category.name: dataset.parts.get(category.name) or {code: str(code) for code in sorted(codes)}
            for category, codes in zip(known.classes, found, strict=True)
        }
        if max(map(len, parts.values())) < 2:
            raise DataError(f"No category has two parts in the field '{field}'. Name another with --label-field.")
        task = cls(known.model_copy(update={"classes": classes.part_classes(parts), "categories": known.classes}))
        return task, {
            name: PartSamples(objects, task.description, task._reader.as_trained(), **preparation.use_of(name, config))
            for name, objects in splits.items()
        }

    def loss(self, logits: Tensor, batch: Batch, label_smoothing: float) -> Tensor:
        """Among the category's own parts, which also share the smoothing."""
        if logits.shape != (*batch.labels.shape, len(self.class_names)):
            raise UsageError(f"The model must give logits (batch, points, parts), not {tuple(logits.shape)}.")
        self._allowed = self._allowed.to(logits.device)
        barred, known = ~self._allowed[batch.category][:, None], batch.labels >= 0
        surprise = -logits.float().masked_fill(barred, -torch.inf).log_softmax(2).masked_fill(barred, 0)
        losses = (1 - label_smoothing) * surprise.gather(2, batch.labels.clamp(min=0)[..., None])[..., 0]
        losses = losses + label_smoothing * surprise.sum(2) / (~barred).sum(2)
        return (losses * known).sum() / known.sum().clamp(min=1)

    def score(self, split: PartSamples, infer: Infer, votes: int, gallery: Gallery | None = None) -> Scores:
        evaluator = PartEvaluator(self.description)
        with progress.track("Scoring", len(split)) as advance:
            answers = zip(split.objects, split.outputs, split.answers(infer, votes), strict=True)
            for index, ((item, pool, category), truth, logits) in enumerate(answers):
                span = self._spans[category]
                predicted = span.start + logits[:, span].argmax(1)
                if gallery:
                    shown = functools.partial(Comparison, Path(str(item)).name, split.standing(index), truth, predicted)
                    gallery.offer(shown, wrong_share(truth, predicted))
                if pool.from_mesh or len(truth) >= self._settings.pool_size:
                    cloud = read_source(item.source).finite()
                    codes = classes.codes_in(item, named_fields(cloud, [split.label_field]), split.label_field)
                    truth = classes.outputs_of(codes, self.description.classes, span)
                    predicted = at_every_point(pool, predicted, cloud.positions, NO_PART)
                evaluator.add(category, truth, predicted)
                advance(1)
        if not len(evaluator):
            raise DataError("No point to score is of the model's parts. Are the labels in --label-field?")
        return evaluator.scores(votes)

    def evaluate(
        self, dataset: Dataset, split: str | None, infer: Infer, options: PartOptions, gallery: Gallery | None = None
    ) -> Scores:
        field = options.label_field or self._label_field
        categories = self.description.categories
        if len(categories) == 1 and dataset.class_names() == [ONLY_CATEGORY]:
            categories = (Class(name=ONLY_CATEGORY, codes=(ONLY_CATEGORY,)),)
        name, objects, reading = self._reader.to_score(dataset, split, categories, options, field)
        known = self.description.model_copy(update={"samples": self.description.samples | {"label_field": field}})
        samples = PartSamples(objects, known, reading, seed=options.seed, use="val" if name == "val" else "score")
        return replace(self.score(samples, infer, options.votes, gallery), split=name)

    def predict(self, items: Iterable[Item], infer: Infer, options: PartOptions) -> Iterator[PointLabels | DataError]:
        for item in items:
            try:
                yield self._labels(item, infer, options)[1]
            except DataError as error:
                yield error

    def embed(self, item: Item, embed: Infer, options: PartOptions) -> NDArray[np.float32]:
        cloud, (_, pool, _), features = self._answer(item, embed, options)
        return at_every_point(pool, features, cloud.positions, np.nan)

    def predict_files(
        self, files: Sequence[InputFile], output: Path | None, crew: Crew, options: PartOptions, model_digest: str
    ) -> Iterator[dict[str, Any] | DataError]:
        targets = targets_of(files, output)
        for target in targets.values():
            atomic.check_writable(target, overwrite=options.overwrite)
        copies = [Copy(path, target) for path, target in targets.items()]
        return copied(functools.partial(self._written, options), copies, crew, model_digest, "Predicting")

    def _written(self, options: PartOptions, infer: Infer, copy: Copy, partial: Path) -> dict[str, Any]:
        path, target = copy.path, copy.target
        cloud, answer = self._labels(Item(path), infer, options)
        field, codes = options.written_field(self._label_field), answer.labels
        if (before := named_fields(cloud, [field]).get(field)) is not None:
            codes = np.where(codes == NO_PART, np.nan_to_num(before, nan=NO_PART), codes).astype(np.int64)
        values = {field: codes.astype(code_type(codes))}
        values |= {"confidence": answer.confidence} if options.confidence else {}
        done = 0

        def next_values(chunk: PointCloud) -> dict[str, NDArray[Any]]:
            nonlocal done
            done += len(chunk)
            return {name: column[done - len(chunk) : done] for name, column in values.items()}

        io.writer(path, target, io.Edit(values))(next_values, partial)
        return {
            "category": self.description.categories[self._category(Item(path), options)].name,
            "points": len(cloud),
            "changed": len(cloud) if before is None else int((codes != before).sum()),
            "classes": {
                str(code): int(count) for code, count in zip(*np.unique(codes, return_counts=True), strict=True)
            },
        }

    def _labels(self, item: Item, infer: Infer, options: PartOptions) -> tuple[PointCloud, PointLabels]:
        cloud, (_, pool, category), logits = self._answer(item, infer, options)
        span = self._spans[category]
        confidence, best = (part.numpy() for part in torch.from_numpy(logits[:, span]).softmax(1).max(1))
        codes = output_codes(self.description.classes)[span.start + best]
        labels = at_every_point(pool, codes, cloud.positions, NO_PART)
        return cloud, PointLabels(labels, at_every_point(pool, confidence, cloud.positions, 0))

    def _answer(self, item: Item, infer: Infer, options: PartOptions) -> tuple[PointCloud, Labelled, NDArray[Any]]:
        category = self._category(item, options)
        with naming(item):
            cloud = read_source(item.source)
        found = Labelled(item, self._reader.load(Item(cloud, name=str(item)), options), category)
        samples = PartSamples(
            [found], self.description, self._reader.as_told(options), seed=options.seed, use="predict"
        )
        return cloud, found, next(samples.answers(infer, options.votes))

    def _category(self, item: Item, options: PartOptions) -> int:
        """The one that was named, or the only one, or that of the nearest folder around the file that names one."""
        names = [found.name for found in self.description.categories]
        indices = class_indices(self.description.categories) | {label_key(name): n for n, name in enumerate(names)}
        if options.category and label_key(options.category) not in indices:
            raise UsageError(unknown_name("category", options.category, names))
        folders = Path(item.source).absolute().parts[-2:-4:-1] if isinstance(item.source, str | PathLike) else ()
        for name in (options.category, *(names if len(names) == 1 else folders)):
            if name and label_key(name) in indices:
                return indices[label_key(name)]
        raise DataError(f"{item}: say what it is with --category: {listed(names, 16)}.")
