"""Loss, scores and prediction for whole objects."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import torch
from torch import Tensor

from pyptk.contracts import progress
from pyptk.contracts.card import Description
from pyptk.contracts.config import Config
from pyptk.contracts.dataset import Axis, Dataset, Item
from pyptk.contracts.settings import parse
from pyptk.data.objects import Pool, load_pool
from pyptk.errors import DataError, UsageError, listed, unknown_name
from pyptk.tasks.base import Batch, Infer, Samples, Task
from pyptk.tasks.classification import preparation
from pyptk.tasks.classification.samples import ObjectSamples, ObjectSettings
from pyptk.tasks.metrics import Evaluator, Scores

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prediction:
    """probabilities: the softmax of the votes' mean logits, by class. confidence: that of `label`."""

    label: str
    confidence: float
    probabilities: dict[str, float] = field(repr=False)


class Classification(Task):
    name = "classification"
    settings_type = ObjectSettings

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self.class_names = [found.name for found in description.classes]
        self._settings = parse(ObjectSettings, description.samples, "samples")
        self._fields = [feature.name for feature in description.features]

    @classmethod
    def prepare(cls, dataset: Dataset, config: Config) -> tuple[Self, dict[str, Samples]]:
        settings = parse(ObjectSettings, config.samples, "samples")
        description, splits = preparation.describe(cls.name, dataset, settings, config.train.validation)
        return cls(description), {
            # Scores use seed 0 whatever the run's, as a later evaluation does.
            name: _samples(objects, description, config.seed if name == "train" else 0, training=name == "train")
            for name, objects in splits.items()
        }

    def held_out(self, dataset: Dataset, split: str | None, *, up: Axis | None, seed: int) -> tuple[str, Samples]:
        offered = [name for name in ("test", "val", "train") if dataset.splits.get(name)]
        if split is not None and split not in [*offered, "val"]:
            raise UsageError(unknown_name("split", split, offered))
        name = split or offered[0]
        # Without a split of its own, validation is whatever training did not see.
        unseen = (name == "val" and "val" not in offered) or (split is None and name == "train")
        items = dataset.splits.get("train" if unseen else name, ())
        objects = preparation.read_labelled(items, self.description.classes, self._settings, self._fields, "Reading")
        if not objects:
            raise DataError(f"No object is of a class that the model knows: {listed(self.class_names, 10)}.")
        preparation.check_all(objects, self.description.dim, self._fields)
        if unseen:
            total, objects = len(objects), preparation.not_trained_on(objects, self.description)
            if not objects:
                raise DataError("The model was trained on all of these objects. To score them, add --split train.")
            if len(objects) < total:
                log.info("Left out the %d objects that the model was trained on.", total - len(objects))
            name = "val" if len(objects) < total else "all"
        framed = self._framed(up or dataset.up, up or dataset.mesh_up or dataset.up)
        return name, _samples(objects, framed, seed, training=False)

    def loss(self, logits: Tensor, batch: Batch, label_smoothing: float) -> Tensor:
        return torch.nn.functional.cross_entropy(self._checked(logits), batch.labels, label_smoothing=label_smoothing)

    def score(self, samples: ObjectSamples, infer: Infer, votes: int) -> Scores:
        evaluator = Evaluator(self.class_names)
        with progress.track("Scoring", len(samples) * votes) as advance:
            evaluator.add(samples.labels, self._voted(samples, infer, votes, advance).argmax(1))
        return evaluator.scores(votes)

    def predict(
        self, items: Sequence[Item], infer: Infer, votes: int, *, up: Axis | None, seed: int
    ) -> list[Prediction | DataError]:
        loaded = [self._load(item) for item in items]
        usable = [(item, pool) for item, pool in zip(items, loaded, strict=True) if isinstance(pool, Pool)]
        preparation.warn_of_dropped_rows(usable)
        rows: list[list[float]] = []
        if usable:
            pools = [pool for _, pool in usable]
            samples = ObjectSamples(pools, [-1] * len(pools), self._framed(up, up), seed=seed, training=False)
            rows = self._voted(samples, infer, votes, lambda amount: None).softmax(1).tolist()
        answers = map(self._prediction, rows)
        return [next(answers) if isinstance(pool, Pool) else pool for pool in loaded]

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
    objects: Sequence[preparation.Labelled], description: Description, seed: int, *, training: bool
) -> Samples:
    pools, labels = [found.pool for found in objects], [found.label for found in objects]
    return ObjectSamples(pools, labels, description, seed=seed, training=training)
