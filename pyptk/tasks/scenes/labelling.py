"""Labelling a scene: tile by tile on its voxels, and then chunk by chunk on its points."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk import ops
from pyptk.cloud import PointCloud
from pyptk.contracts import progress
from pyptk.contracts.card import Description
from pyptk.data.scenes.adjoining import Neighbors
from pyptk.data.scenes.scene import Scene
from pyptk.data.scenes.spill import Table
from pyptk.data.scenes.tiles import Tile, TiledScene, Voxelling
from pyptk.errors import UsageError
from pyptk.tasks.base import Infer, Sample, Samples
from pyptk.tasks.scenes.columns import Inputs
from pyptk.tasks.scenes.settings import SceneOptions, SceneSettings

_RESULT = np.dtype([("index", "i2"), ("confidence", "f2")])
_FIXED_BYTES = 900 << 20
"""For Python, torch, the model with a batch, and a chunk of the file."""
_BYTES_PER_RECORD = 450
_FEWEST_RECORDS = 100_000
_EDGE_WEIGHT = 0.02


@dataclass(frozen=True)
class PointLabels:
    """labels: (N,) class codes. confidence: (N,). A point that is withheld or has no position gets 0 for both."""

    labels: NDArray[np.int32]
    confidence: NDArray[np.float32]


class Labeller:
    def __init__(self, description: Description, voxelling: Voxelling, infer: Infer, options: SceneOptions) -> None:
        self._description, self.voxelling, self._infer, self._options = description, voxelling, infer, options
        each = _BYTES_PER_RECORD + 4 * (len(description.classes) + 3 * len(voxelling.fields))
        self._most_records = (options.max_memory - _FIXED_BYTES) // each
        if self._most_records < _FEWEST_RECORDS:
            raise UsageError(f"--max-memory must be at least 1GiB, not {options.max_memory.human_readable()}.")

    @contextmanager
    def labelled(self, scene: Scene, neighbors: Neighbors, folder: Path | None) -> Iterator["ChunkLabels"]:
        """Run the model over the scene, with temporary files in `folder`."""
        with closing(TiledScene(scene, self.voxelling, folder)) as tiled, closing(Table(_RESULT, folder)) as results:
            for cloud, lender in neighbors.lent_to(scene):
                tiled.borrow(cloud, lender)
            with progress.track(f"Labelling {Path(str(scene.item)).name}", tiled.own_records) as advance:
                for box in tiled.boxes(self._most_records):
                    self._label(tiled.tile(box), results, advance)
            yield ChunkLabels(tiled, results)

    def _label(self, tile: Tile, results: Table, advance: progress.Advance) -> None:
        columns = _Columns(tile, self._description, self._options.votes, self._options.seed)
        totals = np.zeros((len(tile.own), len(self._description.classes)), np.float32)
        records, done, counted = sum(len(voxels) for _, voxels in tile.spans), 0, 0
        for logits in self._infer(columns, [(index, 0) for index in range(len(columns))]):
            for probabilities in logits.softmax(2).numpy():
                voxels, weights = columns.votes(done)
                totals[voxels] += probabilities[: len(voxels)] * weights[:, None]
                done += 1
            advance(records * done // len(columns) - counted)
            counted = records * done // len(columns)
        found = np.empty(len(totals), _RESULT)
        found["index"], found["confidence"] = totals.argmax(1), totals.max(1) / np.maximum(totals.sum(1), 1e-30)
        for start, places in tile.spans:
            results.write(start, found.take(places))


class ChunkLabels:
    """Call it with each of the scene's chunks in turn, for their points' class indices (or -1) and confidences."""

    def __init__(self, tiled: TiledScene, results: Table) -> None:
        self._tiled, self._results, self._spans = tiled, results, iter(tiled.chunk_spans)

    def __call__(self, chunk: PointCloud) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        scene, span = self._tiled.scene, next(self._spans)
        cloud, usable = scene.placed(chunk)
        indices, confidence = np.full(len(chunk), -1), np.zeros(len(chunk), np.float32)
        if len(cloud):
            labelled = self._tiled.spill.table.read(*span)["xyz"]
            found = ops.transfer_labels(labelled, self._results.read(*span), scene.local(cloud.positions))
            indices[usable], confidence[usable] = found["index"], found["confidence"]
        return indices, confidence


class _Columns(Samples):
    """For each vote a grid of columns, shifted against the others, that covers the tile's own voxels.

    A column with more voxels than a sample holds is dealt out at random over as many samples as it takes.
    """

    def __init__(self, tile: Tile, description: Description, votes: int, seed: int) -> None:
        settings = SceneSettings(**description.samples)
        self._tile, self._inputs, self._size = tile, Inputs(description.features), settings.points
        self._width = width = settings.column or 0.0
        self._samples: list[tuple[NDArray[np.int32], NDArray[Any], int]] = []
        for vote, shift in enumerate(_shifts(votes) * width):
            grid = ops.occupancy_grid(tile.positions, width, origin=shift)
            for cell, members in zip(grid.cells, np.split(grid.order.astype(np.int32), grid.starts[1:-1]), strict=True):
                if tile.own[members].any():
                    rng = np.random.default_rng([seed, vote, *(cell + 2**31)])
                    rng.shuffle(members)
                    for first in range(0, len(members), self._size):
                        # The last sample is filled up with the voxels before its own.
                        last = min(first + self._size, len(members))
                        voxels = members[max(last - self._size, 0) : last]
                        self._samples.append((voxels, (cell + 0.5) * width + shift, int(rng.integers(2**62))))

    def __len__(self) -> int:
        return len(self._samples)

    def draw(self, index: int, number: int) -> Sample:
        voxels, center, seed = self._samples[index]
        chosen = np.resize(voxels, self._size)
        points = self._inputs.points(self._tile.positions.take(chosen, axis=0), center)
        return Sample(points, self._inputs.features(self._tile.features.take(chosen, axis=0)), -1, seed)

    def votes(self, index: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """The sample's distinct voxels, and their weights: near an edge, the model sees only half the context."""
        voxels, center, _ = self._samples[index]
        across = (
            1 + _EDGE_WEIGHT - ((self._tile.positions.take(voxels, axis=0)[:, :2] - center) / (self._width / 2)) ** 2
        )
        return voxels, (across[:, 0] * across[:, 1]).astype(np.float32)


def _shifts(votes: int) -> NDArray[np.float64]:
    """(votes, 2) in 0..1, spread evenly along both axes: a lattice whose stride is near the golden section."""
    stride = min(
        (step for step in range(1, votes + 1) if math.gcd(step, votes) == 1), key=lambda step: abs(step - 0.618 * votes)
    )
    return np.outer(np.arange(votes), [1, stride]) % votes / votes
