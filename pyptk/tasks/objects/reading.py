"""Reading objects, and checking that a model can take them."""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pyptk.contracts import progress
from pyptk.contracts.card import Class, Description
from pyptk.contracts.dataset import Dataset, Item
from pyptk.data.classes import class_indices
from pyptk.data.folder import label_key
from pyptk.data.objects import Pool, load_pool
from pyptk.data.units import METRES
from pyptk.errors import DataError, listed, raise_together
from pyptk.tasks.base import choose_split, warn_of_overlap
from pyptk.tasks.objects.samples import Reading
from pyptk.tasks.objects.settings import DERIVED_FEATURES, SIZE_FEATURE, ObjectSettings
from pyptk.tasks.objects.sizes import wrong_units
from pyptk.tasks.settings import Options

log = logging.getLogger(__name__)

_WIDEST_VIEW = 0.28
"""An object's RMS radius over its distance. Whole frames have about 0.35."""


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
    label_field: str | None = None,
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
                pool = load_pool(
                    item, settings.pool_size, fields, cached=True, views=settings.renders, label_field=label_field
                )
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
            "Ignored %d rows with no position (not finite, 0 0 0, or far from the rest), in %s.",
            total,
            listed((item for item, _ in affected), 3),
        )


def fields_of(description: Description) -> list[str]:
    return [feature.name for feature in description.features if feature.name not in DERIVED_FEATURES]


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


class ObjectReader:
    """Reads objects for a model that has been described."""

    def __init__(self, description: Description, settings: ObjectSettings) -> None:
        self.description, self.settings, self._fields = description, settings, fields_of(description)
        self.uses_size = settings.metres or any(feature.name == SIZE_FEATURE for feature in description.features)

    def as_trained(self) -> Reading:
        known = self.description
        return Reading(
            known.up, known.mesh_up, METRES[known.units or "m"], METRES[known.mesh_units or known.units or "m"]
        )

    def as_told(self, options: Options) -> Reading:
        known = self.description
        metres = (METRES[options.units or usual or "m"] for usual in (None, known.mesh_units))
        return Reading(options.up or known.up, options.up or known.mesh_up, *metres)

    def load(self, item: Item, options: Options) -> Pool:
        pool = load_pool(item, self.settings.pool_size, self._fields, cached=False, views=self.settings.renders)
        if error := self._unfit(item, pool, self.as_told(options), options.units):
            raise error
        is_view = self.settings.renders and not (pool.subject or pool.is_centred or self.settings.camera.distance)
        if is_view and pool.spreads[1] > _WIDEST_VIEW * np.linalg.norm(pool.center):
            raise DataError(
                f"{item}: it fills the camera's view, so it is hardly one object. For a frame, add --tabletop."
            )
        return pool

    def to_score(
        self,
        dataset: Dataset,
        split: str | None,
        known: Sequence[Class],
        options: Options,
        label_field: str | None = None,
    ) -> tuple[str, list[Labelled], Reading]:
        """What to call them, the split's objects of the `known` classes, and how their coordinates are meant."""
        name, items, only_unseen = choose_split(dataset, split)
        # A folder may go by a merged class's name, unless the data also has the folders that were merged.
        labels = {label_key(item.label) for item in items}
        classes = [
            one if labels & set(map(label_key, one.codes)) else Class(name=one.name, codes=(one.name,)) for one in known
        ]
        objects = read_labelled(dataset, items, classes, self.settings, self._fields, "Reading", label_field)
        if not objects:
            raise DataError(f"No object is of a class that the model knows: {listed((one.name for one in known), 10)}.")
        units, mesh_up = dataset.units or options.units, options.up or dataset.mesh_up or dataset.up
        reading = self.as_told(options.model_copy(update={"up": options.up or dataset.up, "units": units}))
        reading = reading._replace(mesh_up=mesh_up or reading.mesh_up)
        if not dataset.units and any(found.pool.subject for found in objects):
            reading = reading._replace(metres=1.0)  # Beside meshes, clouds are a camera's.
        raise_together([error for found in objects if (error := self._unfit(found.item, found.pool, reading, units))])
        if only_unseen:
            name, objects = self._unseen(objects)
        warn_of_overlap(name, (found.pool.digest for found in objects if not found.pool.subject), self.description)
        return name, objects, reading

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

    def _unfit(self, item: Item, pool: Pool, reading: Reading, units: str | None) -> DataError | None:
        known = self.description
        error = mismatch(item, pool, known.dim, self._fields)
        if error or not self.uses_size:
            return error
        if not units and known.units != "m" and not self.settings.partial:
            return DataError(f"{item}: its size matters, and the training data was in {known.units}. Give its --units.")
        return wrong_units(item, pool.spreads[1] * reading.metres_in(pool), known.spreads)
