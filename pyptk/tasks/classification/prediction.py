"""Naming objects with a trained model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import torch
from torch import Tensor

from pyptk.contracts import progress
from pyptk.contracts.dataset import Item
from pyptk.data.objects import Pool
from pyptk.errors import DataError, UsageError
from pyptk.tasks.base import Infer, Samples
from pyptk.tasks.classification.options import ObjectOptions
from pyptk.tasks.classification.tabletop import Detection, Detections, Extractor
from pyptk.tasks.objects.reading import ObjectReader, warn_of_dropped_rows
from pyptk.tasks.objects.samples import ObjectSamples

UNKNOWN = "unknown"
_ITEMS_IN_MEMORY = 64


@dataclass(frozen=True)
class Prediction:
    """probabilities: the softmax of the votes' mean logits, by class. confidence: the largest of them."""

    label: str
    confidence: float
    probabilities: dict[str, float] = field(repr=False)


def voted(samples: Samples, infer: Infer, votes: int, advance: progress.Advance = lambda amount: None) -> Tensor:
    """(len(samples), C): the mean answer of each object's draws."""
    totals, done = torch.empty(0), 0
    for answers in infer(samples, [(index, vote) for index in range(len(samples)) for vote in range(votes)]):
        totals = totals if done else answers.new_zeros(len(samples), *answers.shape[1:])
        totals.index_add_(0, torch.arange(done, done + len(answers)) // votes, answers)
        done += len(answers)
        advance(len(answers))
    return totals / votes


class Namer:
    def __init__(self, reader: ObjectReader, infer: Infer, options: ObjectOptions) -> None:
        self._reader, self._infer, self._options = reader, infer, options
        for name in () if options.tabletop else sorted(options.model_fields_set.intersection(options.TABLETOP_ONLY)):
            raise UsageError(f"--{name.replace('_', '-')} is for frames of a table: add --tabletop.")

    def objects(self, items: Iterable[Item]) -> Iterator[Prediction | DataError]:
        remaining = iter(items)
        while group := list(islice(remaining, _ITEMS_IN_MEMORY)):
            loaded = list(map(self._load, group))
            usable = [(item, pool) for item, pool in zip(group, loaded, strict=True) if isinstance(pool, Pool)]
            warn_of_dropped_rows(usable)
            answers = iter(self._named([pool for _, pool in usable]))
            yield from (next(answers) if isinstance(pool, Pool) else pool for pool in loaded)

    def frames(self, items: Iterable[Item]) -> Iterator[Detections | DataError]:
        extractor = Extractor(self._reader.description, self._reader.settings, self._options)
        for item in items:
            try:
                table, pools = extractor.extract(item)
            except DataError as error:
                yield error
                continue
            found = []
            for rows, pool, named in zip(table.objects, pools, self._named(pools), strict=True):
                top = sorted(named.probabilities.items(), key=lambda entry: -entry[1])[: self._options.top]
                found.append(Detection(named.label, named.confidence, dict(top), tuple(pool.center.tolist()), rows))
            yield Detections(found, table.plane)

    def answers(self, pools: Sequence[Pool]) -> Tensor:
        """(len(pools), C)"""
        reader, options = self._reader, self._options
        reading = reader.as_told(options)
        samples = ObjectSamples(pools, [-1] * len(pools), reader.description, reading, seed=options.seed, use="predict")
        return voted(samples, self._infer, options.votes)

    def _load(self, item: Item) -> Pool | DataError:
        try:
            return self._reader.load(item, self._options)
        except DataError as error:
            return error

    def _named(self, pools: Sequence[Pool]) -> list[Prediction]:
        names, predictions = [found.name for found in self._reader.description.classes], []
        for row in self.answers(pools).softmax(1).tolist() if pools else ():
            label = names[row.index(max(row))] if max(row) >= self._options.reject_below else UNKNOWN
            predictions.append(Prediction(label, max(row), dict(zip(names, row, strict=True))))
        return predictions
