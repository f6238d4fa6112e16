"""Which columns of a tile the model sees, and how their answers add up."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pyptk import ops
from pyptk.data.scenes.inputs import Inputs
from pyptk.data.scenes.tiles import Tile
from pyptk.tasks.base import Sample, Samples
from pyptk.tasks.scenes.settings import SceneSettings

_EDGE_WEIGHT = 0.02
_ROWS_IN_CACHE = 4096
_STRAY_REPEATS = 256
_ORIGIN = (0, 0, 0)

_Draw = tuple[NDArray[Any], NDArray[Any], int]
"""A sample's voxels, its column's centre, and the model's seed."""


class Poll(Samples):
    """Each draw depends on its place in the scene, and not on the tile. The tile's features are scaled in place."""

    def __init__(self, tile: Tile, inputs: Inputs, settings: SceneSettings, classes: int) -> None:
        self._tile, self._inputs, self._size, self._width = tile, inputs, settings.points, settings.column or 0.0
        for first in range(0, len(tile.own), _ROWS_IN_CACHE):
            rows = tile.features[first : first + _ROWS_IN_CACHE]
            rows[:] = inputs.features(rows)
        self._totals = np.zeros((len(tile.own), classes), np.float32)

    @abstractmethod
    def _drawn(self, index: int) -> _Draw: ...

    @abstractmethod
    def add(self, index: int, logits: Tensor) -> None:
        """The model's answer (points, classes) for that sample."""

    @abstractmethod
    def probabilities(self) -> NDArray[np.float32]:
        """(voxels, classes), once every sample has been added."""

    def alike(self) -> list[list[int]]:
        """The samples, in groups of one size."""
        return [list(range(len(self)))]

    def _sample_size(self, voxels: NDArray[Any]) -> int:
        """A few strays are not worth a whole sample, or a very sparse file would take one for each point."""
        return self._size if len(voxels) * _STRAY_REPEATS > self._size else max(self._size // 16, 1)

    def draw(self, index: int, number: int) -> Sample:
        voxels, center, seed = self._drawn(index)
        chosen = np.resize(voxels, self._sample_size(voxels))
        points = self._inputs.points(self._tile.positions.take(chosen, axis=0), center)
        return Sample(points, self._tile.features.take(chosen, axis=0), -1, seed)


class CoveringPoll(Poll):
    """For each vote a grid of columns, shifted against the others, that covers the tile's own voxels.

    A column with more voxels than a sample holds is dealt out at random over as many samples as it takes.
    """

    def __init__(
        self, tile: Tile, inputs: Inputs, settings: SceneSettings, classes: int, votes: int, seed: int
    ) -> None:
        super().__init__(tile, inputs, settings, classes)
        self._draws: list[_Draw] = []
        for vote, shift in enumerate(_shifts(votes) * self._width):
            grid = ops.occupancy_grid(tile.positions, self._width, origin=shift)
            for cell, members in zip(grid.cells, np.split(grid.order.astype(np.int32), grid.starts[1:-1]), strict=True):
                if tile.own[members].any():
                    center = (cell + 0.5) * self._width + shift
                    rng = np.random.default_rng([seed, vote, *(cell + 2**31)])
                    dealt = rng.permutation(members)
                    # The last sample is filled up with the voxels before its own.
                    for last in (*range(self._size, len(dealt), self._size), len(dealt)):
                        self._draws.append((dealt[max(last - self._size, 0) : last], center, int(rng.integers(2**62))))

    def __len__(self) -> int:
        return len(self._draws)

    def _drawn(self, index: int) -> _Draw:
        return self._draws[index]

    def alike(self) -> list[list[int]]:
        sizes = [self._sample_size(voxels) for voxels, _, _ in self._draws]
        return [[index for index, size in enumerate(sizes) if size == one] for one in sorted(set(sizes))]

    def add(self, index: int, logits: Tensor) -> None:
        """Weighted towards the centre: near an edge, the model sees only half the context."""
        voxels, center, _ = self._draws[index]
        x, y, _ = self._tile.positions.take(voxels, axis=0).T
        across = [
            1 + _EDGE_WEIGHT - ((axis - middle) / (self._width / 2)) ** 2
            for axis, middle in zip((x, y), center, strict=True)
        ]
        weighted = logits[: len(voxels)].T.contiguous().softmax(0).numpy() * (across[0] * across[1]).astype(np.float32)
        self._totals[voxels] = self._totals.take(voxels, axis=0) + weighted.T

    def probabilities(self) -> NDArray[np.float32]:
        self._totals /= np.maximum(np.einsum("vc->v", self._totals), 1e-30)[:, None]
        return self._totals


class SteppedPoll(Poll):
    """As in Boulch 2020: a column around every occupied cell of a fine grid, and the sum of the logits."""

    def __init__(
        self, tile: Tile, inputs: Inputs, settings: SceneSettings, classes: int, votes: int, seed: int
    ) -> None:
        super().__init__(tile, inputs, settings, classes)
        self._step, self._votes, self._seed = settings.step or self._width, votes, seed
        self._grid = ops.occupancy_grid(tile.positions, self._width / 4, origin=_ORIGIN)
        cells = ops.occupancy_grid(tile.positions, self._step, origin=_ORIGIN).cells
        own, centers = tile.positions[tile.own, :2], (cells + 0.5) * self._step
        near = (centers >= own.min(0) - self._width / 2) & (centers <= own.max(0) + self._width / 2)
        self._cells, self._counts = cells[near.all(1)], np.zeros(len(tile.own), np.int32)

    def __len__(self) -> int:
        return len(self._cells) * self._votes

    def _drawn(self, index: int) -> _Draw:
        cell = self._cells[index // self._votes]
        center, rng = (
            (cell + 0.5) * self._step,
            np.random.default_rng([self._seed, index % self._votes, *(cell + 2**31)]),
        )
        members = ops.extract_column(self._tile.positions, self._grid, center, self._width)
        return rng.choice(members, self._size), center, int(rng.integers(2**62))

    def add(self, index: int, logits: Tensor) -> None:
        voxels = self._drawn(index)[0]
        np.add.at(self._totals, voxels, logits.numpy())
        np.add.at(self._counts, voxels, 1)

    def probabilities(self) -> NDArray[np.float32]:
        """A voxel that was never drawn takes those of the nearest one that was."""
        drawn = self._counts > 0
        positions: NDArray[Any] = self._tile.positions
        means = torch.from_numpy(self._totals[drawn] / self._counts[drawn, None]).float()
        self._totals[drawn] = means.softmax(1).numpy()
        self._totals[~drawn] = ops.transfer_labels(positions[drawn], self._totals[drawn], positions[~drawn])
        return self._totals


def _shifts(votes: int) -> NDArray[np.float64]:
    """(votes, 2) in 0..1, spread evenly along both axes: a lattice whose stride is near the golden section."""
    stride = min(
        (step for step in range(1, votes + 1) if math.gcd(step, votes) == 1), key=lambda step: abs(step - 0.618 * votes)
    )
    return np.outer(np.arange(votes), [1, stride]) % votes / votes
