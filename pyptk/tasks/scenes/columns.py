"""A scene model's input: a fixed number of the voxels in a square column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk.contracts.card import Class, Feature
from pyptk.data.scenes.survey import cell_hashes

_FARTHEST_FEATURE = 6
"""Deviations. Beyond that, a value is one that training hardly saw."""


class Inputs:
    """Turns voxels into a model's points and features. absent: the features that stay NaN."""

    def __init__(self, features: Sequence[Feature], absent: Sequence[str] = ()) -> None:
        self._filled = np.array([feature.name not in absent for feature in features], np.bool_)
        self._means = np.array([feature.mean for feature in features], np.float32)
        self._scales = np.array([feature.scale for feature in features], np.float32)

    def points(self, positions: NDArray[Any], center: NDArray[Any]) -> NDArray[np.float32]:
        """From the column's centre and its median height, which strays do not move."""
        middle = np.partition(positions[:, 2], len(positions) // 2)[len(positions) // 2]
        return np.asarray(positions - np.array([center[0], center[1], middle]), np.float32)

    def features(self, raw: NDArray[np.float32]) -> NDArray[np.float32]:
        """A missing value becomes the mean."""
        scaled = np.clip((raw - self._means) / self._scales, -_FARTHEST_FEATURE, _FARTHEST_FEATURE)
        if (missing := np.isnan(scaled)).any():
            scaled[missing & self._filled] = 0
        return scaled


def class_indices(classes: Sequence[Class], codes: NDArray[Any]) -> NDArray[np.int64]:
    """Each code's output, or -1."""
    indices = np.full(len(codes), -1)
    for index, found in enumerate(classes):
        for code in found.codes:
            indices[codes == int(code)] = index
    return indices


def is_held_out(positions: NDArray[Any], column: float, share: float) -> NDArray[np.bool_]:
    """Validation is whole squares of a column's width, by a hash of their place from the scene's anchor."""
    return cell_hashes(np.floor(positions[:, :2] / column).astype(np.int64)) / 2.0**64 < share
