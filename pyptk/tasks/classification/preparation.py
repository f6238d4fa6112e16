"""Reading a dataset's objects, and deriving from them the classes, the features and the validation split."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pyptk.contracts import progress
from pyptk.contracts.card import Class, Description
from pyptk.contracts.dataset import Dataset, Item
from pyptk.data import features
from pyptk.data.classes import choose_classes, class_indices
from pyptk.data.folder import label_key
from pyptk.data.objects import Pool, load_pool
from pyptk.errors import DataError, listed, raise_together
from pyptk.tasks.base import warn_of_overlap
from pyptk.tasks.classification.samples import ObjectSettings

log = logging.getLogger(__name__)

_FEWEST_TO_SPLIT = 4
"""A class with fewer objects keeps them all for training."""


class Labelled(NamedTuple):
    item: Item
    pool: Pool
    label: int


def describe(
    task: str, dataset: Dataset, settings: ObjectSettings, validation: float, base: Description | None
) -> tuple[Description, dict[str, list[Labelled]]]:
    """`validation` is the share of each class to hold out, if the dataset has no such split of its own."""
    classes = choose_classes(dataset.class_names(), settings.classes)
    if len(classes) < 2:
        raise DataError(f"A classifier needs at least two classes, not only {listed(one.name for one in classes)}.")
    wanted = features.wanted_fields(settings.features)
    splits = {
        name: read_labelled(items, classes, settings, wanted, f"Reading {name}")
        for name, items in dataset.splits.items()
    }
    if len(splits.get("train", ())) < 2:
        raise DataError("Training needs at least two objects outside the val and test splits.")
    seen_before = base.digests() if base else set()
    if not splits.get("val"):
        splits["train"], splits["val"] = _hold_out(splits["train"], validation, seen_before)
    pools = [found.pool for found in splits["train"]]
    if unseen := set(range(len(classes))) - {found.label for found in splits["train"]}:
        log.warning("No training object is of the class %s.", listed(classes[index].name for index in sorted(unseen)))

    fields = [pool.fields for pool in pools]
    names = wanted if settings.features is not None else features.measured_by_all(fields)
    dim = int(np.median([pool.positions.shape[1] for pool in pools]))
    check_all([found for objects in splits.values() for found in objects], dim, names)
    points = min(settings.points, max(len(pool.positions) for pool in pools))
    description = Description(
        task=task,
        classes=classes,
        features=tuple(features.fit_feature(name, fields) for name in names),
        dim=dim,
        up=settings.up or dataset.up or (base.up if base else "z"),
        mesh_up=settings.up or dataset.mesh_up or dataset.up or (base.mesh_up if base else "z"),
        units=dataset.units,
        samples=settings.stored() | {"points": points},
        trained_on=Description.pack([*seen_before, *(pool.digest for pool in pools)]),
    )
    for name, objects in splits.items():
        warn_of_overlap(name, (found.pool.digest for found in objects), description)
    return description, {name: objects for name, objects in splits.items() if objects}


def read_labelled(
    items: Sequence[Item], classes: Sequence[Class], settings: ObjectSettings, fields: Sequence[str], title: str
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
                pool = load_pool(item, settings.pool_size, fields, cached=True)
                objects.append(Labelled(item, pool, indices[label_key(item.label)]))
            except DataError as error:
                errors.append(error)
            advance(1)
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


def _hold_out(objects: list[Labelled], share: float, seen_before: set[int]) -> tuple[list[Labelled], list[Labelled]]:
    """Split each class by its objects' digests: the same for every seed, with copies on the same side."""
    by_class = defaultdict(set)
    for found in objects:
        by_class[found.label].add(found.pool.digest)
    held: set[int] = set()
    for digests in by_class.values():
        if share and len(digests) >= _FEWEST_TO_SPLIT:
            held.update(sorted(digests - seen_before)[: min(max(round(share * len(digests)), 1), len(digests) - 1)])
    return (
        [found for found in objects if found.pool.digest not in held],
        [found for found in objects if found.pool.digest in held],
    )
