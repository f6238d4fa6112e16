"""What a scene model is fed: voxels with scaled features, in a square column."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk.contracts.card import Description, Feature
from pyptk.contracts.dataset import Item, Source
from pyptk.data.scenes.scene import Needs, open_scenes
from pyptk.data.scenes.tiles import TiledScene, Voxelling
from pyptk.errors import DataError

_FARTHEST_FEATURE = 6
"""Deviations. Beyond that, a value is one that training hardly saw."""


class Inputs:
    """Turns voxels into a model's points and features. absent: the features that stay NaN."""

    def __init__(self, features: Sequence[Feature], absent: Sequence[str] = ()) -> None:
        self._filled = np.array([feature.name not in absent for feature in features], np.bool_)
        self._means = np.array([feature.mean for feature in features], np.float32)
        self._scales = np.array([feature.scale for feature in features], np.float32)

    @staticmethod
    def points(positions: NDArray[Any], center: NDArray[Any]) -> NDArray[np.float32]:
        """From the column's centre and its median height, which strays do not move."""
        middle = np.partition(positions[:, 2], len(positions) // 2)[len(positions) // 2]
        return np.asarray(positions - np.array([center[0], center[1], middle]), np.float32)

    def features(self, raw: NDArray[np.float32]) -> NDArray[np.float32]:
        """A missing value becomes the mean."""
        scaled = np.clip((raw - self._means) / self._scales, -_FARTHEST_FEATURE, _FARTHEST_FEATURE)
        if (missing := np.isnan(scaled)).any():
            scaled[missing & self._filled] = 0
        return scaled


def scene_voxels(
    source: Source, data: Description, *, units: str | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """For other runtimes: a scene's voxels (V, 3), in metres with z up, and their features (V, C), all in memory."""
    voxelling = Voxelling.of(data)
    needs = Needs(voxelling.fields, voxelling.fields)
    (scene,) = open_scenes([Item(source)], needs, up=data.up, given=units, trained=data.units)
    if isinstance(scene, DataError):
        raise scene
    scene.check_units()
    with closing(TiledScene(scene, voxelling, None)) as tiled:
        tiles = [tiled.tile(box) for box in tiled.boxes(tiled.own_records + 1)]
    positions = np.concatenate([np.empty((0, 3)), *(tile.positions[tile.own] for tile in tiles)])
    raw = [np.empty((0, len(data.features)), np.float32), *(tile.features[tile.own] for tile in tiles)]
    return positions + scene.survey.anchor, Inputs(data.features).features(np.concatenate(raw))
