"""Deriving from a dataset's objects the classes, the features, the open settings and the validation split."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyptk.contracts.card import Description, Feature
from pyptk.contracts.config import Config
from pyptk.contracts.dataset import Dataset
from pyptk.data import features
from pyptk.data.classes import choose_classes
from pyptk.data.units import METRES
from pyptk.errors import DataError, UsageError, listed, raise_together
from pyptk.io.columns import field_names
from pyptk.tasks.base import warn_of_overlap
from pyptk.tasks.classification.objects import Labelled, check_all, fields_of, read_labelled, wrong_units
from pyptk.tasks.classification.settings import SHAPE_FEATURES, SIZE_FEATURE, ObjectSettings

log = logging.getLogger(__name__)

_FEWEST_TO_SPLIT = 4
"""A class with fewer objects keeps them all for training."""
_USUAL_STRETCH = 0.15
_LEAST_SIZE_SCALE = 0.2
_SHAPE_SCALING = (
    *(Feature(name=name) for name in SHAPE_FEATURES[:3]),
    Feature(name=SHAPE_FEATURES[3], mean=0.06, scale=0.08),
)


def describe(
    task: str,
    dataset: Dataset,
    settings: ObjectSettings,
    validation: float,
    base: Description | None,
    label_field: str | None = None,
) -> tuple[Description, dict[str, list[Labelled]]]:
    """`validation` is the share of each class to hold out, if the dataset has no such split of its own.

    label_field: that of the points' own labels, to keep in the pools.
    """
    classes = choose_classes(dataset.class_names(), settings.classes)
    if dataset.pose:
        settings = settings.model_copy(update={"partial": True})
    if base:
        settings = _inheriting(settings, base)
    wanted = features.wanted_fields(settings.features)
    if label_field and field_names([label_field])[0] in wanted:
        raise UsageError(f"'{label_field}' holds the labels, so it cannot be a feature. Change --features.")
    keeping_meshes = settings.model_copy(update={"partial": settings.partial or settings.views > 0})
    splits = {
        name: read_labelled(dataset, items, classes, keeping_meshes, wanted, f"Reading {name}", label_field)
        for name, items in dataset.splits.items()
    }
    if len(splits.get("train", ())) < 2:
        raise DataError("Training needs at least two objects outside the val and test splits.")
    seen_before = base.digests() if base else set()
    if not splits.get("val") and validation:
        splits["train"], splits["val"] = _hold_out(splits["train"], validation, seen_before, settings.same_meshes)
    pools = [found.pool for found in splits["train"]]
    if unseen := set(range(len(classes))) - {found.label for found in splits["train"]}:
        log.warning("No training object is of the class %s.", listed(classes[index].name for index in sorted(unseen)))

    fields = [pool.fields for pool in pools]
    names = wanted if settings.features is not None else features.measured_by_all(fields)
    dim = int(np.median([pool.positions.shape[1] for pool in pools]))
    check_all([found for objects in splits.values() for found in objects], dim, names)
    units = dataset.units or settings.units
    settings = _decided(settings, dataset, splits, units)
    if (settings.partial or settings.geometry) and dim != 3:
        raise DataError("A depth camera's views and samples.geometry need 3D points, and these are 2D.")
    rendered = any(pool.subject for pool in pools)
    # Beside meshes, clouds are a camera's, and so in metres.
    cloud_units = "m" if units and rendered and not dataset.units else units
    spreads = None
    if units and cloud_units:
        spreads = np.array(
            [np.multiply(pool.spreads, METRES[units if pool.from_mesh else cloud_units]) for pool in pools]
        )
    known = {feature.name: feature for feature in base.features} if base else {}
    fitted = [features.fit_feature(name, fields) for name in names] + list(_SHAPE_SCALING if settings.geometry else ())
    fitted += [_size_feature(spreads)] if settings.size and spreads is not None else []
    spreads = np.vstack([spreads, base.spreads]) if spreads is not None and base and base.spreads else spreads
    origins = [found.item.origin for found in splits["train"] if found.item.origin is not None]
    description = Description(
        task=task,
        classes=classes,
        features=tuple(known.get(feature.name, feature) for feature in fitted),
        dim=dim,
        up=settings.up or dataset.up or (base.up if base else "z"),
        mesh_up=settings.up or dataset.mesh_up or dataset.up or (base.mesh_up if base else "z"),
        units=cloud_units,
        mesh_units=units if rendered else None,
        spreads=None if spreads is None else (_rounded(spreads.min()), _rounded(spreads.max())),
        samples=settings.stored(),
        trained_on=Description.pack([*seen_before, *origins, *(pool.digest for pool in pools)]),
    )
    if settings.size and rendered:
        _check_clouds_beside_meshes(description, [found for objects in splits.values() for found in objects])
    if description.spreads:
        use = "Real size is a feature" if settings.size else "Size is no feature"
        log.info("%s. The objects' RMS radii are %.3g to %.3g m.", use, *description.spreads)
    for name, objects in splits.items():
        warn_of_overlap(name, (found.pool.digest for found in objects if not found.pool.subject), description)
    return description, {name: objects for name, objects in splits.items() if objects}


def _inheriting(settings: ObjectSettings, base: Description) -> ObjectSettings:
    """The weights that training starts from need their inputs as they had them."""
    had = ObjectSettings(**{key: base.samples[key] for key in base.samples.keys() & ObjectSettings.model_fields.keys()})
    inherited = {
        "partial": settings.partial or had.partial,
        "geometry": settings.geometry or had.geometry,
        "model_up": had.model_up,
        "size": bool(had.size) if settings.size is None else settings.size,
        "units": settings.units or (base.units if had.partial else None),
        "features": () if settings.features is None and not fields_of(base) else settings.features,
    }
    return settings.model_copy(update=inherited)


def _check_clouds_beside_meshes(description: Description, objects: Sequence[Labelled]) -> None:
    metres = METRES[description.mesh_units or "m"]
    spreads = np.array([found.pool.spreads for found in objects if found.pool.subject]) * metres
    of_meshes = description.model_copy(update={"spreads": (spreads.min(), spreads.max())})
    clouds = (
        (found.item, found.pool.spreads[1] * METRES[description.units or "m"])
        for found in objects
        if not found.pool.subject
    )
    hint = ", which is for the meshes: clouds beside them are taken in metres"
    raise_together([error for cloud in clouds if (error := wrong_units(*cloud, of_meshes, hint))])


def use_of(split: str, config: Config) -> dict[str, Any]:
    """The keywords of its samples. Scores use seed 0 whatever the run's, as a later evaluation does."""
    return {"seed": config.seed if split == "train" else 0, "use": "score" if split == "test" else split}


def _decided(
    settings: ObjectSettings, dataset: Dataset, splits: dict[str, list[Labelled]], units: str | None
) -> ObjectSettings:
    pools = [found.pool for found in splits["train"]]
    meshes = sum(pool.subject is not None for pool in pools)
    partial = settings.partial or meshes > 0
    if not partial and any(found.pool.subject for objects in splits.values() for found in objects):
        raise DataError("Only the val or test split has meshes to render. Train on whole shapes, with --views 0.")
    if settings.views and not partial:
        log.info("The clouds are taken for whole shapes. If a depth camera saw them, add --set samples.partial=true.")
    if meshes and meshes < len(pools) and not settings.partial:
        log.warning("Beside the meshes, %d clouds are taken for a depth camera's views.", len(pools) - meshes)
    if settings.size and not units:
        raise UsageError("samples.size needs the objects' units. Give them with --units.")
    size = bool(units) if settings.size is None else settings.size
    camera = settings.camera.for_units(units)
    pose = camera.pose if meshes else dataset.pose
    decided = {
        "partial": partial,
        "size": size or None,
        "camera": camera if partial else settings.camera,
        "points": settings.points if meshes else min(settings.points, max(len(pool.positions) for pool in pools)),
        # For a view, "up" is a turn about the line of sight.
        "rotate": settings.rotate or ("none" if pose == "upright" else "up"),
        "stretch": (0.0 if size else _USUAL_STRETCH) if settings.stretch is None else settings.stretch,
    }
    return settings.model_copy(update=decided)


def _size_feature(spreads: np.ndarray) -> Feature:
    sizes = np.log(spreads[spreads > 0])
    if not len(sizes):
        raise DataError("Every object is a single point, so none has a size.")
    return Feature(name=SIZE_FEATURE, mean=_rounded(sizes.mean()), scale=max(_rounded(sizes.std()), _LEAST_SIZE_SCALE))


def _rounded(value: float) -> float:
    """So that a resumed run on another processor finds the same."""
    return float(f"{value:.3g}")


def _hold_out(
    objects: list[Labelled], share: float, seen_before: set[int], same_meshes: bool
) -> tuple[list[Labelled], list[Labelled]]:
    """Split each class by digests: the same for every seed, with copies on the same side.

    Views stay with their mesh, if every class has meshes to spare. Otherwise validation is other views of the same.
    """
    meshes = _by_class([found for found in objects if found.mesh is not None], lambda found: found.mesh or 0)
    same_meshes |= any(len(digests - seen_before) < _FEWEST_TO_SPLIT for digests in meshes.values())

    def unit(found: Labelled) -> int:
        return found.pool.digest if same_meshes or found.mesh is None else found.mesh

    shared = [found for found in objects if found.pool.subject] if same_meshes else []
    held: set[int] = set()
    for digests in _by_class([found for found in objects if not (shared and found.pool.subject)], unit).values():
        if len(digests) >= _FEWEST_TO_SPLIT:
            held.update(sorted(digests - seen_before)[: min(max(round(share * len(digests)), 1), len(digests) - 1)])
    return (
        [found for found in objects if unit(found) not in held],
        [*shared, *(found for found in objects if unit(found) in held)],
    )


def _by_class(objects: Sequence[Labelled], digest: Callable[[Labelled], int]) -> dict[int, set[int]]:
    by_class = defaultdict(set)
    for found in objects:
        by_class[found.label].add(digest(found))
    return by_class
