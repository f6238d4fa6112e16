"""From a dataset's scenes to classes, features, sizes and training blocks."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyptk.contracts import progress
from pyptk.contracts.card import Class, Description, Feature
from pyptk.contracts.config import Config
from pyptk.contracts.dataset import Dataset
from pyptk.contracts.settings import parse
from pyptk.data import cache, features
from pyptk.data.classes import choose_classes
from pyptk.data.scenes.blocks import Block, blocks_of
from pyptk.data.scenes.scene import Scene
from pyptk.data.scenes.tiles import Voxelling
from pyptk.data.scenes.variants import Variant, variants
from pyptk.errors import DataError, UsageError, listed
from pyptk.tasks.base import warn_of_overlap
from pyptk.tasks.scenes import opening
from pyptk.tasks.scenes.samples import TrainingColumns, ValidationColumns
from pyptk.tasks.scenes.settings import SceneSettings

log = logging.getLogger(__name__)

_NEVER_LEARNED = {0, 7, 12, 18}
"""LAS's codes for never classified, low noise, overlap and high noise."""
_FEWEST_POINTS = 500
_MOST_CLASSES = 1000
_VOXELS_PER_MINUTE = 400_000
_FEWEST_VOXELS, _MOST_VOXELS = 3_000_000, 12_000_000
_MOST_TEST_POINTS = 5_000_000
_POINTS_READ_PER_VOXEL = 20
_SAMPLES_PER_COLUMN = 2
_LAYERS = 1.9
"""A typical column has about this many voxels over each cell of the ground, with room to spare."""


class Prepared(NamedTuple):
    """class_counts: the training voxels of each class. asprs: whether the codes are those of LAS."""

    description: Description
    training: TrainingColumns
    validation: ValidationColumns
    test: list[Scene]
    class_counts: NDArray[np.float64]
    asprs: bool


def prepare(task: str, dataset: Dataset, config: Config, base: Description | None) -> Prepared:
    # The first model's features are in its voxels, and its held-out squares in its columns.
    inherited = {key: base.samples[key] for key in ("voxel", "column", "label_field")} | {"up": base.up} if base else {}
    given = {key: value for key, value in config.samples.items() if value is not None}
    settings = parse(SceneSettings, inherited | given, "samples")
    affordable = _VOXELS_PER_MINUTE * (config.train.minutes or math.inf)
    most_voxels = settings.most_voxels or round(min(max(affordable, _FEWEST_VOXELS), _MOST_VOXELS))
    read = {"train": _POINTS_READ_PER_VOXEL * most_voxels, "val": 2 * most_voxels, "test": _MOST_TEST_POINTS + 1}
    trained, apart, tested = opening.for_training(dataset, settings, base, read)
    classes = classes_of(trained, dataset, settings.classes)
    learned = {int(code) for found in classes for code in found.codes}
    trained, apart, tested = (
        [scene for scene in split if learned & (scene.survey.classes or {}).keys()]
        for split in (trained, apart, tested)
    )
    voxelling, spacing = voxelling_of(trained, settings), typical_spacing(trained)
    log.info("Points are %.2g m apart. Voxels: %g m. Columns: %g m.", spacing, voxelling.voxel, voxelling.column)
    if settings.step and settings.step > voxelling.column:
        raise UsageError(f"samples.step must be no wider than the columns, of {voxelling.column:g} m.")
    for scene in (*trained, *apart):
        opening.check_fields(scene, voxelling.fields)
    large = sum(scene.survey.points for scene in tested) > _MOST_TEST_POINTS
    if large or any(scene.lacking(voxelling.fields) for scene in tested):
        log.info("The test split %s, so it is left for ptk evaluate.", "is large" if large else "lacks some features")
        tested = []
    blocks = _blocks([(scene, None) for scene in trained], voxelling, most_voxels, "Preparing")
    varied = _blocks(_variants(trained, settings, most_voxels), voxelling, most_voxels // 2, "Varying")

    known = {feature.name: feature for feature in base.features} if base else {}
    derived = {"voxel": voxelling.voxel, "column": voxelling.column}
    derived["held_out"] = 0 if apart else config.train.validation
    up = settings.up or dataset.up or "z"
    description = Description(
        task=task,
        classes=classes,
        features=tuple(known.get(feature.name, feature) for feature in _fitted_features(blocks, voxelling)),
        dim=3,
        up=up,
        mesh_up=up,
        units=settings.units or dataset.units,
        spacing=spacing,
        samples=settings.stored() | derived,
        trained_on=Description.pack([*(base.digests() if base else ()), *(scene.survey.places for scene in trained)]),
    )
    for name, split in (("val", apart), ("test", tested)):
        warn_of_overlap(name, (scene.survey.places for scene in split), description)
    fingerprint = cache.key([scene.survey.content for scene in trained])
    unseen = _blocks([(scene, None) for scene in apart], voxelling, most_voxels // 10, "Preparing val")
    counts = [sum(block.counts.get(int(code), 0) for block in blocks for code in found.codes) for found in classes]
    training = TrainingColumns(blocks, varied, description, config.seed, fingerprint)
    validation = ValidationColumns(unseen or blocks, description, all_squares=bool(unseen))
    if config.train.validation and not len(validation):
        log.warning("There is too little ground to hold a square out, so no validation. Add a val folder.")
    asprs = any(scene.has_asprs_codes for scene in trained)
    return Prepared(description, training, validation, tested, np.array(counts, np.float64), asprs)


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
        never = _NEVER_LEARNED if any(scene.has_asprs_codes for scene in scenes) else set()
        spec = [str(code) for code in sorted(counts) if counts[code] >= fewest and code not in never]
    named = {part.strip() for entry in spec for part in entry.rpartition("=")[2].split("+")}
    classes = choose_classes(sorted({*map(str, counts), *filter(str.isdecimal, named)}, key=int), spec)

    learned = {int(code) for found in classes for code in found.codes}
    if ignored := sorted(counts.keys() - learned):
        log.info(
            "Codes not learned, with their points: %s. --classes chooses.",
            listed((f"{code} ({counts[code]:,})" for code in ignored), 12),
        )
    sizes = {found.name: sum(counts[int(code)] for code in found.codes) for found in classes}
    log.info("Points to learn from: %s.", listed((f"{name} ({size:,})" for name, size in sizes.items()), 12))
    absent = [name for name, size in sizes.items() if not size]
    if len(classes) - len(absent) < 2:
        raise DataError(
            f"Training needs two classes or more, and the files' codes are {listed(sorted(counts)) or 'none'}."
        )
    if absent:
        log.warning("No training point is of the class %s.", listed(absent))
    return classes


def voxelling_of(scenes: Sequence[Scene], settings: SceneSettings) -> Voxelling:
    """Columns wide enough for whole samples and for some context, and voxels that thin a typical one to few samples."""
    spacing = typical_spacing(scenes)
    extent = float(np.median([min(np.subtract(scene.survey.high, scene.survey.low)[:2]) for scene in scenes]))
    per_side = math.sqrt(_SAMPLES_PER_COLUMN * settings.points)
    if settings.column or not settings.voxel:
        column = settings.column or max(min(settings.context, extent / 2), 0.9 * spacing * per_side)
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


def _variants(scenes: Sequence[Scene], settings: SceneSettings, most_voxels: int) -> list[tuple[Scene, Variant]]:
    """Several of each scene if there is little data, and of only some scenes if there is much."""
    each = settings.variants if settings.varied else 0
    pairs = [(scene, one) for number, scene in enumerate(scenes) for one in variants(each, settings.relief, number)]
    affordable = len(scenes) * most_voxels // sum(scene.survey.points for scene in scenes)
    return [pairs[place] for place in np.random.default_rng(0).permutation(len(pairs))[: max(affordable, 2)]]


def _blocks(
    pairs: Sequence[tuple[Scene, Variant | None]], voxelling: Voxelling, most_voxels: int, title: str
) -> list[Block]:
    found, total = [], sum(scene.survey.points for scene, _ in pairs)
    with progress.track(title, len(pairs)) as advance:
        for scene, variant in pairs:
            share = max(most_voxels // len(pairs), scene.survey.points * most_voxels // total, 1)
            found += blocks_of(scene, voxelling, most_voxels=min(share, scene.survey.points), variant=variant)
            advance(1)
    return found


def _fitted_features(blocks: Sequence[Block], voxelling: Voxelling) -> Iterator[Feature]:
    step = sum(map(len, blocks)) // 500_000 + 1
    table = np.concatenate([block.features(np.arange(0, len(block), step)) for block in blocks])
    for name, values in zip(voxelling.feature_names, table.T, strict=True):
        fitted = features.fit_feature(name, [{name: values}])
        # Rounded, so that a resumed run on another processor finds the same.
        yield Feature(name=name, mean=float(f"{fitted.mean:.4g}"), scale=float(f"{fitted.scale:.4g}"))
