"""Loss, scores and prediction for objects."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from pyptk.contracts import progress
from pyptk.contracts.card import Class, Description
from pyptk.contracts.config import Config
from pyptk.contracts.dataset import Dataset, Item
from pyptk.contracts.settings import parse
from pyptk.data.folder import label_key, object_folder
from pyptk.data.objects import Pool, load_pool
from pyptk.data.units import METRES
from pyptk.errors import DataError, UsageError, listed, raise_together
from pyptk.tasks.base import Batch, Infer, InputFile, Samples, Task, choose_split, warn_of_overlap
from pyptk.tasks.classification import objects, preparation, table
from pyptk.tasks.classification.objects import Labelled
from pyptk.tasks.classification.samples import ObjectSamples, Reading, Use
from pyptk.tasks.classification.settings import SIZE_FEATURE, ObjectOptions, ObjectSettings
from pyptk.tasks.classification.tabletop import Detection, Detections, Extractor
from pyptk.tasks.metrics import Evaluator, Scores

log = logging.getLogger(__name__)

UNKNOWN = "unknown"
SAME_MESHES = "fresh views of the training meshes"
_ITEMS_IN_MEMORY = 64


@dataclass(frozen=True)
class Prediction:
    """probabilities: the softmax of the votes' mean logits, by class. confidence: the largest of them."""

    label: str
    confidence: float
    probabilities: dict[str, float] = field(repr=False)


class Classification(Task[ObjectOptions]):
    name = "classification"
    settings_type = ObjectSettings
    options_type = ObjectOptions
    open_folder = staticmethod(object_folder)

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self._settings = parse(ObjectSettings, description.samples, "samples")
        self._fields = objects.fields_of(description)
        self._uses_size = any(feature.name == SIZE_FEATURE for feature in description.features)

    @classmethod
    def prepare(cls, dataset: Dataset, config: Config, base: Description | None = None) -> tuple[Self, dict[str, Any]]:
        settings = parse(ObjectSettings, config.samples, "samples")
        description, splits = preparation.describe(cls.name, dataset, settings, config.train.validation, base)
        task, uses = cls(description), dict[str, Use](train="train", val="val", test="score")
        reading = Reading(description.up, description.mesh_up, METRES[description.units or "m"])
        return task, {
            # Scores use seed 0 whatever the run's, as a later evaluation does.
            name: task._samples(found, reading, config.seed if name == "train" else 0, uses[name])
            for name, found in splits.items()
        }

    def evaluate(self, dataset: Dataset, split: str | None, infer: Infer, options: ObjectOptions) -> Scores:
        name, items, only_unseen = choose_split(dataset, split)
        # A folder may go by a merged class's name, unless the data also has the folders that were merged.
        labels = {label_key(item.label) for item in items}
        classes = [
            found if labels & set(map(label_key, found.codes)) else Class(name=found.name, codes=(found.name,))
            for found in self.description.classes
        ]
        scored = objects.read_labelled(dataset, items, classes, self._settings, self._fields, "Reading")
        if not scored:
            raise DataError(f"No object is of a class that the model knows: {listed(self.class_names, 10)}.")
        units = dataset.units or options.units
        raise_together([error for found in scored if (error := self._unfit(found.item, found.pool, units))])
        if only_unseen:
            name, scored = self._unseen(scored)
        warn_of_overlap(name, (found.pool.digest for found in scored if not found.pool.subject), self.description)
        up, mesh_up = options.up or dataset.up, options.up or dataset.mesh_up or dataset.up
        reading = Reading(up or self.description.up, mesh_up or self.description.mesh_up, METRES[units or "m"])
        samples = self._samples(scored, reading, options.seed, "val" if name == "val" else "score")
        return replace(self.score(samples, infer, options.votes), split=name)

    def _unseen(self, every: list[Labelled]) -> tuple[str, list[Labelled]]:
        """What to call them, and the objects that training did not see. Of a mesh, there are always such views."""
        trained = self.description.digests()
        unseen = [found for found in every if found.pool.digest not in trained]
        if not any(found.pool.subject for found in unseen) and any(found.pool.subject for found in every):
            return "val", [*(found for found in every if found.pool.subject), *unseen]
        if not unseen:
            raise DataError("The model was trained on all of these objects. To score them, add --split train.")
        if len(unseen) < len(every):
            log.info("Left out the %d objects that the model was trained on.", len(every) - len(unseen))
        return "val" if len(unseen) < len(every) else "all", unseen

    def frame(self) -> str:
        return "Each is a depth camera's view" if self._settings.partial else super().frame()

    def loss(self, logits: Tensor, batch: Batch, label_smoothing: float) -> Tensor:
        return torch.nn.functional.cross_entropy(self._checked(logits), batch.labels, label_smoothing=label_smoothing)

    def score(self, split: ObjectSamples, infer: Infer, votes: int) -> Scores:
        evaluator = Evaluator(self.class_names)
        with progress.track("Scoring", len(split) * votes) as advance:
            evaluator.add(split.labels, self._voted(split, infer, votes, advance).argmax(1))
        return replace(evaluator.scores(votes), unit="views" if self._settings.partial else "objects", note=split.note)

    def predict(
        self, items: Iterable[Item], infer: Infer, options: ObjectOptions
    ) -> Iterator[Prediction | Detections | DataError]:
        if options.tabletop:
            extractor = Extractor(self.description, self._settings, options)
            yield from (self._detected(item, extractor, infer, options) for item in items)
            return
        for name in sorted(options.model_fields_set.intersection(options.TABLETOP_ONLY)):
            raise UsageError(f"--{name.replace('_', '-')} is for frames of a table: add --tabletop.")
        remaining = iter(items)
        while group := list(islice(remaining, _ITEMS_IN_MEMORY)):
            loaded = [self._load(item, options.units) for item in group]
            usable = [(item, pool) for item, pool in zip(group, loaded, strict=True) if isinstance(pool, Pool)]
            objects.warn_of_dropped_rows(usable)
            answers = iter(self._named([pool for _, pool in usable], infer, options))
            yield from (next(answers) if isinstance(pool, Pool) else pool for pool in loaded)

    def predict_files(
        self, files: Sequence[InputFile], output: Path | None, infer: Infer, options: ObjectOptions, model_digest: str
    ) -> Iterator[dict[str, Any] | DataError]:
        paths = [file.path for file in files]
        target = output and table.target_for(output, paths, overwrite=options.overwrite)
        if not options.units and (self._uses_size or (options.tabletop and self.description.spreads)):
            log.info("Metres are assumed. --units says otherwise.")
        rows: list[dict[str, Any]] = []
        failures = 0
        with progress.track("Predicting", len(paths)) as advance:
            for path, answer in zip(paths, self.predict(map(Item, paths), infer, options), strict=True):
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

    def _detected(
        self, item: Item, extractor: Extractor, infer: Infer, options: ObjectOptions
    ) -> Detections | DataError:
        try:
            found, pools = extractor.extract(item)
        except DataError as error:
            return error
        detections = []
        for rows, pool, named in zip(found.objects, pools, self._named(pools, infer, options), strict=True):
            top = sorted(named.probabilities.items(), key=lambda entry: -entry[1])[: options.top]
            detections.append(Detection(named.label, named.confidence, dict(top), tuple(pool.center.tolist()), rows))
        return Detections(detections, found.plane)

    def _load(self, item: Item, units: str | None) -> Pool | DataError:
        try:
            pool = load_pool(item, self._settings.pool_size, self._fields, cached=False, views=self._settings.partial)
        except DataError as error:
            return error
        return self._unfit(item, pool, units) or pool

    def _unfit(self, item: Item, pool: Pool, units: str | None) -> DataError | None:
        known = self.description
        error = objects.mismatch(item, pool, known.dim, self._fields)
        if error or units or not self._uses_size:
            return error
        # A camera's views are in metres whatever the meshes were in.
        if known.units != "m" and (pool.from_mesh or not self._settings.partial):
            return DataError(f"{item}: its size matters, and the training data was in {known.units}. Give its --units.")
        return objects.wrong_units(item, pool.spreads[1], known)

    def _named(self, pools: Sequence[Pool], infer: Infer, options: ObjectOptions) -> list[Prediction]:
        if not pools:
            return []
        known = self.description
        reading = Reading(options.up or known.up, options.up or known.mesh_up, METRES[options.units or "m"])
        samples = ObjectSamples(pools, [-1] * len(pools), known, reading, seed=options.seed, use="predict")
        predictions = []
        for row in self._voted(samples, infer, options.votes, lambda amount: None).softmax(1).tolist():
            label = self.class_names[row.index(max(row))] if max(row) >= options.reject_below else UNKNOWN
            predictions.append(Prediction(label, max(row), dict(zip(self.class_names, row, strict=True))))
        return predictions

    def _samples(self, found: Sequence[Labelled], reading: Reading, seed: int, use: Use) -> ObjectSamples:
        pools, labels = [one.pool for one in found], [one.label for one in found]
        samples = ObjectSamples(pools, labels, self.description, reading, seed=seed, use=use)
        if self._settings.partial and not self.description.digests().isdisjoint(one.mesh for one in found):
            samples.note = SAME_MESHES
        return samples

    def _voted(self, samples: Samples, infer: Infer, votes: int, advance: progress.Advance) -> Tensor:
        """(len(samples), classes): the mean logits of each object's draws."""
        totals = torch.zeros(len(samples), len(self.class_names))
        done = 0
        for logits in infer(samples, [(index, vote) for index in range(len(samples)) for vote in range(votes)]):
            totals.index_add_(0, torch.arange(done, done + len(logits)) // votes, self._checked(logits))
            done += len(logits)
            advance(len(logits))
        return totals / votes

    def _checked(self, logits: Tensor) -> Tensor:
        if logits.shape[1:] != (len(self.class_names),):
            raise UsageError(f"The model must give logits (batch, {len(self.class_names)}), not {tuple(logits.shape)}.")
        return logits
