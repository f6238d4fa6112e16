"""Deriving from a dataset's objects the classes, the features, the open settings and the validation split."""

import logging
from typing import Any

import numpy as np

from pyptk.contracts.card import Description, Feature
from pyptk.contracts.config import Config
from pyptk.contracts.dataset import Dataset
from pyptk.data import features
from pyptk.data.classes import choose_classes
from pyptk.errors import DataError, UsageError, listed
from pyptk.io.columns import field_names
from pyptk.tasks.base import warn_of_overlap
from pyptk.tasks.objects.holding_out import hold_out
from pyptk.tasks.objects.reading import Labelled, check_all, fields_of, read_labelled
from pyptk.tasks.objects.settings import SHAPE_FEATURES, ObjectSettings
from pyptk.tasks.objects.sizes import Sizes

log = logging.getLogger(__name__)

_USUAL_STRETCH = 0.15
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
        splits["train"], splits["val"] = hold_out(splits["train"], validation, seen_before, settings.same_meshes)
    pools = [found.pool for found in splits["train"]]
    if unseen := set(range(len(classes))) - {found.label for found in splits["train"]}:
        log.warning("No training object is of the class %s.", listed(classes[index].name for index in sorted(unseen)))

    every, fields = [found for objects in splits.values() for found in objects], [pool.fields for pool in pools]
    names = wanted if settings.features is not None else features.measured_by_all(fields)
    dim = int(np.median([pool.positions.shape[1] for pool in pools]))
    check_all(every, dim, names)
    sizes = Sizes.of(pools, dataset.units, settings.units, base)
    settings = _decided(settings, dataset, splits, sizes.units, dim)
    if settings.size:
        sizes.check_clouds_beside_meshes([found[:2] for found in every])
    fitted = [features.fit_feature(name, fields) for name in names]
    fitted += [*(_SHAPE_SCALING if settings.geometry else ()), *([sizes.feature()] if settings.size else ())]
    known = {feature.name: feature for feature in base.features} if base else {}
    origins = [found.item.origin for found in splits["train"] if found.item.origin is not None]
    description = Description(
        task=task,
        classes=classes,
        features=tuple(known.get(feature.name, feature) for feature in fitted),
        dim=dim,
        up=settings.up or dataset.up or (base.up if base else "z"),
        mesh_up=settings.up or dataset.mesh_up or dataset.up or (base.mesh_up if base else "z"),
        units=sizes.units,
        mesh_units=sizes.mesh_units,
        spreads=sizes.range(base),
        samples=settings.stored(),
        trained_on=Description.pack([*seen_before, *origins, *(pool.digest for pool in pools)]),
    )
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
        "metres": settings.metres or had.metres,
        "model_up": had.model_up,
        "size": bool(had.size) if settings.size is None else settings.size,
        "features": () if settings.features is None and not fields_of(base) else settings.features,
    }
    return settings.model_copy(update=inherited)


def use_of(split: str, config: Config) -> dict[str, Any]:
    """The keywords of its samples. Scores use seed 0 whatever the run's, as a later evaluation does."""
    return {"seed": config.seed if split == "train" else 0, "use": "score" if split == "test" else split}


def _decided(
    settings: ObjectSettings, dataset: Dataset, splits: dict[str, list[Labelled]], units: str | None, dim: int
) -> ObjectSettings:
    pools = [found.pool for found in splits["train"]]
    meshes = sum(pool.subject is not None for pool in pools)
    partial = settings.partial or meshes > 0
    if not partial and any(found.pool.subject for objects in splits.values() for found in objects):
        raise DataError("Only the val or test split has meshes to render. Train on whole shapes, with --views 0.")
    if (partial or settings.geometry) and dim != 3:
        raise DataError("A depth camera's views and samples.geometry need 3D points, and these are 2D.")
    if settings.views and not partial:
        log.info("The clouds are taken for whole shapes. If a depth camera saw them, add --set samples.partial=true.")
    if meshes and meshes < len(pools) and not settings.partial:
        log.warning("Beside the meshes, %d clouds are taken for a depth camera's views.", len(pools) - meshes)
    if (settings.size or settings.metres) and not units:
        raise UsageError("The model is to use real size, so give the objects' --units.")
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
