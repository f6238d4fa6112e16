"""Copies of a scene as another survey might have found it: sparser, and on other terrain.

They are made before the features are derived, so that those change as they really would.
"""

from dataclasses import dataclass

import numpy as np

from pyptk.cloud import PointCloud

_SHARES = (0.8, 0.25, 0.6, 0.9, 0.4, 0.7)
_WAVES = 6
_WAVELENGTHS = (1.0, 10.0)  # columns


@dataclass(frozen=True)
class Variant:
    """share: of the points to keep. slope: that of the added hills, roughly, where they are steepest."""

    seed: int
    share: float
    slope: float

    def applied(self, cloud: PointCloud, column: float, chunk: int) -> PointCloud:
        """To one chunk, whose positions are from the scene's anchor. Heights above the ground stay as they were."""
        cloud = cloud.select(np.random.default_rng([self.seed, chunk]).random(len(cloud)) < self.share)
        rng = np.random.default_rng(self.seed)
        lengths = column * np.geomspace(*_WAVELENGTHS, _WAVES) / (2 * np.pi)
        angles, phases = rng.uniform(0, 2 * np.pi, (2, _WAVES))
        across = cloud.positions[:, :2] @ (np.array([np.cos(angles), np.sin(angles)]) / lengths) + phases
        *hills, terraces = np.sin(across.astype(np.float32)).T[[0, 1, 2, 4, 5, 3]]
        heights = lengths[[0, 1, 2, 4, 5]] @ np.array(hills) / 3 + np.tanh(8 * terraces) * lengths[3] / 5
        return PointCloud(cloud.positions + np.outer(self.slope * heights, (0, 0, 1)), cloud.fields)


def variants(count: int, relief: float, seed: int) -> list[Variant]:
    """From nearly flat up to the slope `relief`."""
    return [
        Variant(seed * count + number, _SHARES[number % len(_SHARES)], relief * ((number + 1) / count) ** 2)
        for number in range(count)
    ]
