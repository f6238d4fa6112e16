"""Opening scenes for training or for a trained model, and checking that they hold what is needed."""

import logging
import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from pyptk.cloud import COLOR_FIELDS, LABEL_FIELD, NORMAL_FIELDS
from pyptk.contracts import progress
from pyptk.contracts.card import Description
from pyptk.contracts.dataset import Dataset, Item
from pyptk.data import features
from pyptk.data.scenes.scene import Needs, Scene, open_scenes
from pyptk.errors import DataError, UsageError, listed, raise_together
from pyptk.io.columns import plain_name
from pyptk.tasks.crew import Crew
from pyptk.tasks.scenes.settings import SceneOptions, SceneSettings

log = logging.getLogger(__name__)

_FAR = {"sparser": (2.5, math.inf), "denser": (0, 0.25)}
"""In spacings of the training data."""
_UNCLASSIFIED = {0, 1}


def for_training(
    dataset: Dataset, settings: SceneSettings, base: Description | None, most_points: Mapping[str, float]
) -> list[list[Scene]]:
    """The surveyed scenes of each of these splits. Of very many, a fixed random choice with about that many points."""
    wanted, label_field = features.wanted_fields(settings.features), plain_name(settings.label_field or LABEL_FIELD)
    if label_field in wanted or set(wanted) & set(NORMAL_FIELDS):
        raise UsageError("Neither the labels nor stored normals can be features of a scene. Change --features.")
    needs = Needs(wanted, () if settings.features is None else wanted, label_field)
    up, given = settings.up or dataset.up or "z", settings.units or dataset.units
    splits = {name: dataset.splits.get(name, ()) for name in most_points}
    items = [item for split in splits.values() for item in split]
    opened = iter(all_usable(open_scenes(items, needs, up=up, given=given, trained=base.units if base else None)))
    return [_surveyed([next(opened) for _ in split], name, most_points[name]) for name, split in splits.items()]


def _surveyed(opened: Sequence[Scene], split: str, most_points: float) -> list[Scene]:
    scenes: list[Scene] = []
    raw: list[Scene] = []
    with progress.track(f"Reading {split}", len(opened)) as advance:
        for scene in (opened[place] for place in np.random.default_rng(0).permutation(len(opened)).tolist()):
            if sum(one.survey.points for one in scenes) >= most_points:
                break
            check_labelled(scene)
            scene.check_units()
            codes = (scene.survey.classes or {}).keys()
            (raw if not codes or (scene.has_asprs_codes and codes <= _UNCLASSIFIED) else scenes).append(scene)
            advance(1)
    if raw:
        log.warning("Not classified, and left out: %s.", listed((scene.item for scene in raw), 3))
    if split == "train" and len(scenes) + len(raw) < len(opened):
        log.info("Using %d of the %d files. --set samples.most_voxels=... takes more.", len(scenes), len(opened))
    return scenes


def for_model(
    items: Sequence[Item], others: Sequence[Item], needs: Needs, known: Description, options: SceneOptions, crew: Crew
) -> list[Scene | DataError]:
    """Each item as a surveyed scene, or what is wrong with it. The `others` of its folder have a say in the units."""
    up = options.up or known.up
    opened = open_scenes([*items, *others], needs, up=up, given=options.units, trained=known.units)[: len(items)]
    places = [place for place, scene in enumerate(opened) if isinstance(scene, Scene)]
    unread = [scene for scene in opened if isinstance(scene, Scene)]
    for place, scene in zip(places, crew.map(partial(_checked, needs.required), unread, "Reading"), strict=True):
        opened[place] = scene

    scenes = [scene for scene in opened if isinstance(scene, Scene) and scene.survey.points]
    for word, (least, most) in _FAR.items():
        if known.spacing and (far := [one.item for one in scenes if least < one.survey.spacing / known.spacing < most]):
            log.warning(
                "Far %s than the training data, so expect worse labels, or check --units: %s.", word, listed(far, 3)
            )
    if lacking := {str(scene.item): names for scene in scenes if (names := scene.lacking(needs.fields))}:
        missing = dict.fromkeys(name for names in lacking.values() for name in names)
        log.warning("The model does without %s, as there is none in %s.", listed(missing), listed(lacking, 3))
    return opened


def _checked(required: Sequence[str], infer: object, scene: Scene) -> Scene:
    """The scene with its survey."""
    check_fields(scene, required)
    scene.check_units()
    return scene


def all_usable(opened: Sequence[Scene | DataError]) -> list[Scene]:
    raise_together([scene for scene in opened if isinstance(scene, DataError)])
    return [scene for scene in opened if isinstance(scene, Scene)]


def check_labelled(scene: Scene) -> None:
    if scene.survey.classes is None:
        raise DataError(f"{scene.item}: it has no field '{scene.label_field}'. Name the labels with --label-field.")


def check_fields(scene: Scene, required: Sequence[str]) -> None:
    """All-zero colour is no colour. Training drops the other fields now and then, so zeros there can be borne."""
    lacking = scene.lacking(required) if scene.survey.points else ()
    scene.refuse_if_missing([name for name in lacking if name in COLOR_FIELDS or name not in scene.survey.fields])
