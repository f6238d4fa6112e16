"""Scenes that abut lend each other their edges, so that no seam shows between them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk.cloud import PointCloud
from pyptk.contracts.dataset import Stream
from pyptk.data.scenes.scene import Scene
from pyptk.data.scenes.spill import Table

_LEAST_TOLERANCE = 1.0  # metres
_TOLERANCE_IN_SPACINGS = 4
_TOLERANCE_SHARE = 0.005


class Neighbors:
    """Which of these scenes adjoin. Their rims are read once each, and kept on disk while any still needs them."""

    def __init__(self, scenes: Sequence[Scene], halo: float, folder: Path | None) -> None:
        self._halo, self._folder = halo, folder
        # A dataset's streams are rooms or scans. The rest go by place, so that the order given changes nothing.
        scenes = [scene for scene in scenes if scene.survey.points and not isinstance(scene.item.source, Stream)]
        scenes.sort(key=lambda scene: (scene.survey.low, scene.survey.content))
        surveys = [scene.survey for scene in scenes]
        bounds = np.reshape([[(one.low, one.high), one.bulk] for one in surveys], (-1, 2, 2, 3))
        lows, highs = bounds[:, :, 0], bounds[:, :, 1]
        self._waiting = {}
        for place, scene in enumerate(scenes):
            width = (highs - lows)[place, 1, :2].max()
            tolerance = max(_LEAST_TOLERANCE, _TOLERANCE_IN_SPACINGS * scene.survey.spacing, _TOLERANCE_SHARE * width)
            shared = np.minimum(highs, highs[place]) - np.maximum(lows, lows[place])
            # Rooms and repeat scans overlap; tiles only touch, with their strays or without.
            abut = ((np.abs(shared[..., :2].min(2)) <= tolerance) & (shared[..., 2] >= -halo)).any(1)
            near = (scenes[other] for other in np.flatnonzero(abut) if other != place)
            self._waiting[scene] = [other for other in near if other.frame.crs == scene.frame.crs]
        self._rims: dict[Scene, tuple[Table, list[tuple[int, int]]] | None] = {}

    def only(self, scene: Scene) -> "Neighbors":
        """What that one scene needs of this, for another process."""
        alone = Neighbors([], self._halo, self._folder)
        alone._waiting = {scene: self._waiting.get(scene, [])}
        return alone

    def lent_to(self, scene: Scene) -> Iterator[tuple[PointCloud, Scene]]:
        """Placed points near the scene, each piece with its owner. Ask once for each scene."""
        low, high = np.array(scene.survey.low[:2]) - self._halo, np.array(scene.survey.high[:2]) + self._halo
        for lender in self._waiting.pop(scene, ()):
            if lender not in self._rims:
                self._rims[lender] = self._rim(lender)
            if rim := self._rims[lender]:
                table, spans = rim
                for rows in (table.read(*span) for span in spans):
                    fields = {name: rows[name] for name in (rows.dtype.names or ())[3:]}
                    cloud = PointCloud(np.column_stack([rows[axis] for axis in "xyz"]), fields)
                    yield cloud.select(_within(cloud.positions, low, high)), lender
        needed = {lender for lenders in self._waiting.values() for lender in lenders}
        self._drop(self._rims.keys() - needed)

    def close(self) -> None:
        self._drop(set(self._rims))

    def _drop(self, lenders: set[Scene]) -> None:
        for rim in filter(None, map(self._rims.pop, lenders)):
            rim[0].close()

    def _rim(self, scene: Scene) -> tuple[Table, list[tuple[int, int]]] | None:
        width = self._halo + _LEAST_TOLERANCE
        low, high = np.array(scene.survey.bulk)[:, :2] + [[width], [-width]]
        table, spans, size = None, [], 0
        for chunk in scene.chunks():
            cloud, _ = scene.placed(chunk)
            cloud = cloud.select(~_within(cloud.positions, low, high))
            named = dict(zip("xyz", cloud.positions.T, strict=True)) | cloud.fields
            table = table or Table(np.dtype([(name, values.dtype) for name, values in named.items()]), self._folder)
            table.write(size, np.rec.fromarrays(list(named.values()), table.dtype))
            spans.append((size, size := size + len(cloud)))
        return (table, spans) if table else None


def _within(positions: NDArray[Any], low: NDArray[Any], high: NDArray[Any]) -> NDArray[np.bool_]:
    x, y = positions[:, 0], positions[:, 1]
    inside: NDArray[np.bool_] = (x >= low[0]) & (x < high[0]) & (y >= low[1]) & (y < high[1])
    return inside
