"""Reading objects, and checking that a model can take them."""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pyptk.contracts import progress
from pyptk.contracts.card import Class, Description
from pyptk.contracts.dataset import Dataset, Item
from pyptk.data.classes import class_indices
from pyptk.data.folder import label_key
from pyptk.data.objects import Pool, load_pool
from pyptk.errors import DataError, listed, raise_together
from pyptk.tasks.classification.settings import SIZE_FEATURE, ObjectSettings

log = logging.getLogger(__name__)

_EVIDENTLY_OTHER_UNITS = 20
"""Times larger than every trained object, or smaller."""


class Labelled(NamedTuple):
    item: Item
    pool: Pool
    label: int

    @property
    def mesh(self) -> int | None:
        """The digest of the mesh that its samples are views of, if they are."""
        return self.pool.digest if self.pool.subject else self.item.origin


def read_labelled(
    dataset: Dataset,
    items: Sequence[Item],
    classes: Sequence[Class],
    settings: ObjectSettings,
    fields: Sequence[str],
    title: str,
) -> list[Labelled]:
    """The items of those classes. If any cannot be read, the error names the first few."""
    indices = class_indices(classes)
    known = [item for item in items if label_key(item.label) in indices]
    if others := sorted({str(item.label) for item in items if label_key(item.label) not in indices}):
        log.warning("Left out %d objects of classes that the model lacks: %s.", len(items) - len(known), listed(others))
    objects, errors = [], []
    with progress.track(title, len(known)) as advance:
        for item in known:
            try:
                pool = load_pool(item, settings.pool_size, fields, cached=True, views=settings.partial)
                objects.append(Labelled(item, pool, indices[label_key(item.label)]))
            except DataError as error:
                errors.append(error)
            advance(1)
    if errors and objects and dataset.skip_damaged:
        log.warning("Skipped %d of %d files that cannot be used. The first is %s", len(errors), len(known), errors[0])
    else:
        raise_together(errors)
    warn_of_dropped_rows((found.item, found.pool) for found in objects)
    return objects


def warn_of_dropped_rows(objects: Iterable[tuple[Item, Pool]]) -> None:
    if affected := [(item, pool.dropped) for item, pool in objects if pool.dropped]:
        total = sum(count for _, count in affected)
        log.warning(
            "Ignored %d rows with no position (not finite, or 0 0 0), in %s.",
            total,
            listed((item for item, _ in affected), 3),
        )


def fields_of(description: Description) -> list[str]:
    return [feature.name for feature in description.features if feature.name != SIZE_FEATURE]


def mismatch(item: Item, pool: Pool, dim: int, fields: Sequence[str]) -> DataError | None:
    """Why a model of that dimension and those features cannot take the object."""
    if pool.positions.shape[1] != dim:
        return DataError(f"{item}: its points are {pool.positions.shape[1]}D, and the model's are {dim}D.")
    if missing := [name for name in fields if name not in pool.fields]:
        return DataError(
            f"{item}: it lacks {listed(missing)}, which the model uses. Add that, or train with --features none."
        )
    return None


def check_all(objects: Iterable[Labelled], dim: int, fields: Sequence[str]) -> None:
    raise_together([error for found in objects if (error := mismatch(found.item, found.pool, dim, fields))])


def wrong_units(item: Item, spread: float, description: Description) -> DataError | None:
    """For an object whose RMS radius is that, if its units are metres as assumed."""
    if not description.spreads:
        return None
    low, high = description.spreads
    if low / _EVIDENTLY_OTHER_UNITS <= spread <= high * _EVIDENTLY_OTHER_UNITS:
        return None
    factor = f"{spread / high:,.0f} times larger" if spread > high else "far smaller"
    return DataError(f"{item}: taken in metres, it is {factor} than any trained object. Say its units with --units.")
