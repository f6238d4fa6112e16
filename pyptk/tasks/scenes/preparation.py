"""From a dataset's scenes to classes, features, sizes and training blocks."""

import logging
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from pyptk.cloud import LABEL_FIELD, NORMAL_FIELDS
from pyptk.contracts import progress
from pyptk.contracts.card import Class, Feature
from pyptk.contracts.dataset import Dataset, Item
from pyptk.data import cache, features
from pyptk.data.classes import choose_classes
from pyptk.data.scenes.blocks import Block, blocks_of
from pyptk.data.scenes.scene import Scene, open_scenes
from pyptk.data.scenes.tiles import Voxelling
from pyptk.errors import DataError, UsageError, listed, raise_together
from pyptk.io.columns import field_names
from pyptk.tasks.scenes.settings import SceneSettings

log = logging.getLogger(__name__)

_NEVER_LEARNED = {0, 7, 12, 18}
"""LAS's codes for never classified, low noise, overlap and high noise."""
_FEWEST_POINTS = 500
_MOST_CLASSES = 1000
_MOST_FILES = 100
_POINTS_READ_PER_VOXEL = 10
_LEAST_CONTEXT = 16.0  # metres
_LAYERS = 1.9
"""A typical column has about this many voxels over each cell of the ground, with room to spare."""


def surveyed(items: Sequence[Item], dataset: Dataset, settings: SceneSettings, title: str) -> list[Scene]:
    """The labelled scenes. Of very many, a fixed random choice, with as many points as training can use."""
    wanted = features.wanted_fields(settings.features)
    label_field = field_names([settings.label_field or LABEL_FIELD])[0]
    if label_field in wanted or set(wanted) & set(NORMAL_FIELDS):
        raise UsageError("Neither the labels nor stored normals can be features of a scene. Change --features.")
    up, given = settings.up or dataset.up or "z", settings.units or dataset.units
    opened = open_scenes(items, wanted, label_field=label_field, up=up, given=given, trained=None)
    raise_together([scene for scene in opened if isinstance(scene, DataError)])

    scenes: list[Scene] = []
    with progress.track(title, len(opened)) as advance:
        for place in np.random.default_rng(0).permutation(len(opened))[:_MOST_FILES]:
            if sum(scene.survey.points for scene in scenes) >= _POINTS_READ_PER_VOXEL * settings.most_voxels:
                break
            if isinstance(scene := opened[place], Scene):
                check_labelled(scene)
                scenes.append(scene)
            advance(1)
    if len(scenes) < len(opened):
        log.info("Using %d of the %d files. --set samples.most_voxels=... takes more.", len(scenes), len(opened))
    return [scene for scene in scenes if scene.survey.classes]


def check_labelled(scene: Scene) -> None:
    if scene.survey.classes is None:
        raise DataError(f"{scene.item}: it has no field '{scene.label_field}'. Name the labels with --label-field.")


def classes_of(scenes: Sequence[Scene], dataset: Dataset, spec: Sequence[str] | None) -> tuple[Class, ...]:
    counts: Counter[int] = Counter()
    for scene in scenes:
        counts.update(scene.survey.classes or {})
    if len(counts) > _MOST_CLASSES:
        raise DataError(f"The labels have {len(counts):,} values, so they are hardly classes. Use --label-field.")
    if spec is None and dataset.codes:
        spec = [f"{name}={code}" for name, code in zip(dataset.classes, dataset.codes, strict=True)]
    elif spec is None:
        fewest = min(_FEWEST_POINTS, counts.total() // 1000)
        never = _NEVER_LEARNED if any(scene.frame.asprs for scene in scenes) else set()
        spec = [str(code) for code in sorted(counts) if counts[code] >= fewest and code not in never]
    named = {part.strip() for entry in spec for part in entry.rpartition("=")[2].split("+")}
    classes = choose_classes(sorted({*map(str, counts), *filter(str.isdecimal, named)}, key=int), spec)

    learned = {int(code) for found in classes for code in found.codes}
    if ignored := sorted(counts.keys() - learned):
        log.info(
            "Not learned: %s. --classes chooses.", listed((f"{code} ({counts[code]:,} points)" for code in ignored), 12)
        )
    absent = [found.name for found in classes if not any(counts[int(code)] for code in found.codes)]
    if len(classes) - len(absent) < 2:
        raise DataError(
            f"Training needs two classes or more, and the files' codes are {listed(sorted(counts)) or 'none'}."
        )
    if absent:
        log.warning("No training point is of the class %s.", listed(absent))
    return classes


def voxelling_of(scenes: Sequence[Scene], settings: SceneSettings) -> Voxelling:
    """Columns wide enough for a sample and for some context, and voxels that thin a typical one to a sample."""
    spacing = typical_spacing(scenes)
    extent = float(np.median([min(np.subtract(scene.survey.high, scene.survey.low)[:2]) for scene in scenes]))
    per_side = math.sqrt(settings.points)
    if settings.column or not settings.voxel:
        column = settings.column or max(min(_LEAST_CONTEXT, extent / 2), 0.9 * spacing * per_side)
    else:
        column = per_side * math.sqrt(settings.voxel**2 / _LAYERS + spacing**2)
    voxel = settings.voxel or math.sqrt(max(_LAYERS * ((column / per_side) ** 2 - spacing**2), (0.7 * spacing) ** 2))

    if settings.features is None:
        held = [
            {name: np.array([nonzero], np.float32) for name, nonzero in one.survey.fields.items()} for one in scenes
        ]
        fields = features.measured_by_all(held)
    else:
        fields = features.wanted_fields(settings.features)
    return Voxelling(float(f"{voxel:.3g}"), float(f"{column:.3g}"), tuple(fields), settings.geometry)


def typical_spacing(scenes: Sequence[Scene]) -> float:
    return float(np.median([scene.survey.spacing for scene in scenes]))


def check_fields(scene: Scene, voxelling: Voxelling) -> None:
    if missing := [name for name in voxelling.fields if name not in scene.survey.fields]:
        raise DataError(
            f"{scene.item}: it lacks {listed(missing)}, which the model uses. Train one with other --features."
        )


def blocks(scenes: Sequence[Scene], voxelling: Voxelling, most_voxels: int, share: float = 1.0) -> list[Block]:
    found = []
    with progress.track("Preparing", len(scenes)) as advance:
        for scene in scenes:
            check_fields(scene, voxelling)
            each = min(max(most_voxels // len(scenes), 1), scene.survey.points)
            found += blocks_of(scene, voxelling, most_voxels=each, share=share)
            advance(1)
    return found


def fitted_features(found: Sequence[Block], voxelling: Voxelling) -> tuple[Feature, ...]:
    step = sum(len(block.codes) for block in found) // 500_000 + 1
    table = np.concatenate([block.features[::step] for block in found])
    columns = dict(zip(voxelling.feature_names, table.T, strict=True))
    # Rounded, so that a resumed run on another processor finds the same.
    fitted = (features.fit_feature(name, [columns]) for name in columns)
    return tuple(
        Feature(name=one.name, mean=float(f"{one.mean:.4g}"), scale=float(f"{one.scale:.4g}")) for one in fitted
    )


def fingerprint(scenes: Sequence[Scene]) -> str:
    return cache.key([scene.survey.content for scene in scenes])
