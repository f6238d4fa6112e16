"""Loss, scores and prediction for whole objects."""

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
from pyptk.contracts.dataset import Axis, Dataset, Item
from pyptk.contracts.settings import parse
from pyptk.data.folder import label_key, object_folder
from pyptk.data.objects import Pool, load_pool
from pyptk.errors import DataError, UsageError, listed
from pyptk.tasks.base import Batch, Infer, InputFile, Samples, Task, choose_split, warn_of_overlap
from pyptk.tasks.classification import preparation, table
from pyptk.tasks.classification.samples import ObjectSamples, ObjectSettings
from pyptk.tasks.metrics import Evaluator, Scores
from pyptk.tasks.settings import Options

log = logging.getLogger(__name__)

_ITEMS_IN_MEMORY = 64


@dataclass(frozen=True)
class Prediction:
    """probabilities: the softmax of the votes' mean logits, by class. confidence: that of `label`."""

    label: str
    confidence: float
    probabilities: dict[str, float] = field(repr=False)


class Classification(Task[Options]):
    name = "classification"
    settings_type = ObjectSettings
    options_type = Options
    open_folder = staticmethod(object_folder)

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self._settings = parse(ObjectSettings, description.samples, "samples")
        self._fields = [feature.name for feature in description.features]

    @classmethod
    def prepare(cls, dataset: Dataset, config: Config, base: Description | None = None) -> tuple[Self, dict[str, Any]]:
        settings = parse(ObjectSettings, config.samples, "samples")
        description, splits = preparation.describe(cls.name, dataset, settings, config.train.validation, base)
        return cls(description), {
            # Scores use seed 0 whatever the run's, as a later evaluation does.
            name: _samples(objects, description, config.seed if name == "train" else 0, training=name == "train")
            for name, objects in splits.items()
        }

    def evaluate(self, dataset: Dataset, split: str | None, infer: Infer, options: Options) -> Scores:
        name, items, only_unseen = choose_split(dataset, split)
        # A folder may go by a merged class's name, unless the data also has the folders that were merged.
        labels = {label_key(item.label) for item in items}
        classes = [
            found if labels & set(map(label_key, found.codes)) else Class(name=found.name, codes=(found.name,))
            for found in self.description.classes
        ]
        objects = preparation.read_labelled(items, classes, self._settings, self._fields, "Reading")
        if not objects:
            raise DataError(f"No object is of a class that the model knows: {listed(self.class_names, 10)}.")
        preparation.check_all(objects, self.description.dim, self._fields)
        if only_unseen:
            total, trained = len(objects), self.description.digests()
            objects = [found for found in objects if found.pool.digest not in trained]
            if not objects:
                raise DataError("The model was trained on all of these objects. To score them, add --split train.")
            if len(objects) < total:
                log.info("Left out the %d objects that the model was trained on.", total - len(objects))
            name = "val" if len(objects) < total else "all"
        warn_of_overlap(name, (found.pool.digest for found in objects), self.description)
        framed = self._framed(options.up or dataset.up, options.up or dataset.mesh_up or dataset.up)
        samples = _samples(objects, framed, options.seed, training=False, trained_up=self.description.up)
        return replace(self.score(samples, infer, options.votes), split=name)

    def loss(self, logits: Tensor, batch: Batch, label_smoothing: float) -> Tensor:
        return torch.nn.functional.cross_entropy(self._checked(logits), batch.labels, label_smoothing=label_smoothing)

    def score(self, split: ObjectSamples, infer: Infer, votes: int) -> Scores:
        evaluator = Evaluator(self.class_names)
        with progress.track("Scoring", len(split) * votes) as advance:
            evaluator.add(split.labels, self._voted(split, infer, votes, advance).argmax(1))
        return evaluator.scores(votes)

    def predict(self, items: Iterable[Item], infer: Infer, options: Options) -> Iterator[Prediction | DataError]:
        remaining, framed = iter(items), self._framed(options.up, options.up)
        while group := list(islice(remaining, _ITEMS_IN_MEMORY)):
            loaded = [self._load(item) for item in group]
            usable = [(item, pool) for item, pool in zip(group, loaded, strict=True) if isinstance(pool, Pool)]
            preparation.warn_of_dropped_rows(usable)
            rows: list[list[float]] = []
            if pools := [pool for _, pool in usable]:
                samples = ObjectSamples(
                    pools, [-1] * len(pools), framed, seed=options.seed, training=False, trained_up=self.description.up
                )
                rows = self._voted(samples, infer, options.votes, lambda amount: None).softmax(1).tolist()
            answers = map(self._prediction, rows)
            yield from (next(answers) if isinstance(pool, Pool) else pool for pool in loaded)

    def predict_files(
        self, files: Sequence[InputFile], output: Path | None, infer: Infer, options: Options, model_digest: str
    ) -> Iterator[dict[str, Any] | DataError]:
        paths = [file.path for file in files]
        target, rows = output and table.target_for(output, paths, overwrite=options.overwrite), []
        with progress.track("Predicting", len(paths)) as advance:
            for path, answer in zip(paths, self.predict(map(Item, paths), infer, options), strict=True):
                if isinstance(answer, Prediction):
                    rows.append({"path": str(path), **vars(answer)})
                yield rows[-1] if isinstance(answer, Prediction) else answer
                advance(1)
        if target and rows:
            table.write(target, rows)

    def _load(self, item: Item) -> Pool | DataError:
        try:
            pool = load_pool(item, self._settings.pool_size, self._fields, cached=False)
        except DataError as error:
            return error
        return preparation.mismatch(item, pool, self.description.dim, self._fields) or pool

    def _prediction(self, row: list[float]) -> Prediction:
        best = max(range(len(row)), key=row.__getitem__)
        return Prediction(self.class_names[best], row[best], dict(zip(self.class_names, row, strict=True)))

    def _framed(self, up: Axis | None, mesh_up: Axis | None) -> Description:
        """Inputs stand as the training data did, unless told otherwise."""
        known = self.description
        return known.model_copy(update={"up": up or known.up, "mesh_up": mesh_up or known.mesh_up})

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


def _samples(
    objects: Sequence[preparation.Labelled],
    description: Description,
    seed: int,
    *,
    training: bool,
    trained_up: Axis | None = None,
) -> ObjectSamples:
    pools, labels = [found.pool for found in objects], [found.label for found in objects]
    return ObjectSamples(pools, labels, description, seed=seed, training=training, trained_up=trained_up)
