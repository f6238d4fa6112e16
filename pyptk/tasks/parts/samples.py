"""From labelled objects to a part model's inputs, and from its answers back to every point."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk import ops
from pyptk.cloud import LABEL_FIELD
from pyptk.contracts.card import Description
from pyptk.data import cache
from pyptk.data.objects import Pool
from pyptk.errors import listed
from pyptk.tasks.base import Infer, Sample
from pyptk.tasks.objects.reading import Labelled
from pyptk.tasks.objects.samples import ObjectSamples, Reading, Use
from pyptk.tasks.parts import classes
from pyptk.tasks.parts.settings import PartSettings

log = logging.getLogger(__name__)


class PartSamples(ObjectSamples):
    """`labels` are the objects' categories. A sample's are its points' outputs, or -1 in prediction."""

    settings_type = PartSettings

    def __init__(
        self, objects: Sequence[Labelled], description: Description, reading: Reading, *, seed: int, use: Use
    ) -> None:
        pools, categories = [found.pool for found in objects], [found.label for found in objects]
        super().__init__(pools, categories, description, reading, seed=seed, use=use)
        self.objects = [] if use == "train" else objects
        self.label_field: str = description.samples["label_field"] or LABEL_FIELD
        spans = classes.spans(description)
        self.outputs: list[NDArray[Any]] = []
        for item, pool, category in objects:
            codes = np.full(len(pool.positions), -1)
            codes = codes if use == "predict" else classes.codes_in(item, pool.fields, self.label_field)
            self.outputs.append(classes.outputs_of(codes, description.classes, spans[category]).astype(np.int16))
        if use != "predict":
            self._warn_of_other_codes(objects, description)

    def _warn_of_other_codes(self, objects: Sequence[Labelled], description: Description) -> None:
        names = [category.name for category in description.categories]
        found = {(names[one.label], code) for one in objects for code in classes.every_code(one, self.label_field)}
        if others := found - {(one.category, int(one.codes[0])) for one in description.classes}:
            shown = listed(f"{code} of {category}" for category, code in sorted(others))
            log.warning("The model has no part for these codes, so their points are left out: %s.", shown)

    def fingerprint(self) -> str:
        return cache.key(super().fingerprint(), hashlib.sha256(np.concatenate(self.outputs).tobytes()).hexdigest())

    def _labelled(self, sample: Sample, index: int, chosen: NDArray[np.int64]) -> Sample:
        return sample._replace(label=self.outputs[index][chosen].astype(np.int64), category=int(self.labels[index]))

    def answers(self, infer: Infer, votes: int) -> Iterator[NDArray[np.float32]]:
        """For each object, (its pool's points, C): the mean over the votes of what the nearest drawn point got."""
        keys = [(index, vote) for index in range(len(self)) for vote in range(votes)]
        draws = (answer.numpy() for batch in infer(self, keys) for answer in batch)
        for index, (_, pool, _) in enumerate(self.objects):
            drawn = (pool.positions[self.chosen(index, vote)] for vote in range(votes))
            yield np.mean([ops.transfer_labels(points, next(draws), pool.positions) for points in drawn], axis=0)


def at_every_point(pool: Pool, values: NDArray[Any], positions: NDArray[np.float64], missing: float) -> NDArray[Any]:
    """From one for each point of a pool, to one for each of its object's positions (N, D), finite or not."""
    finite = np.isfinite(positions).all(1)
    spread = np.full((len(positions), *values.shape[1:]), missing, values.dtype)
    queries = ((positions[finite] - pool.center) / pool.scale).astype(np.float32)
    spread[finite] = ops.transfer_labels(pool.positions, values, queries)
    return spread
