"""Labelling a scene: tile by tile on its voxels, and then chunk by chunk on its points."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from pyptk import ops
from pyptk.cloud import PointCloud
from pyptk.contracts import progress
from pyptk.contracts.card import Description
from pyptk.data.scenes.adjoining import Neighbors
from pyptk.data.scenes.inputs import Inputs
from pyptk.data.scenes.scene import Scene
from pyptk.data.scenes.spill import Table
from pyptk.data.scenes.tiles import Tile, TiledScene, Voxelling
from pyptk.data.sources import naming
from pyptk.errors import UsageError
from pyptk.tasks.base import Infer
from pyptk.tasks.scenes.settings import SceneOptions, SceneSettings
from pyptk.tasks.scenes.votes import CoveringPoll, SteppedPoll

_RESULT = np.dtype([("index", "i2"), ("confidence", "f2")])
_FIXED_BYTES = (1200 if torch.version.cuda else 800) << 20
"""For Python, torch, the model with a batch, and a chunk of the file. CUDA's libraries count even with no GPU."""
_BYTES_PER_VOXEL = 350
_LEAST_FOR_VOXELS = 100 << 20
_LEAST_MEMORY = 10**9


class Labeller:
    def __init__(
        self,
        description: Description,
        voxelling: Voxelling,
        optional: Sequence[str],
        options: SceneOptions,
    ) -> None:
        self._voxelling, self._optional, self._options = voxelling, optional, options
        self._features = description.features
        self._settings, self._classes = SceneSettings(**description.samples), len(description.classes)
        each = _BYTES_PER_VOXEL + 4 * (self._classes + 3 * len(voxelling.fields) + options.votes)
        self._most_voxels = max(options.max_memory - _FIXED_BYTES, _LEAST_FOR_VOXELS) // each
        if options.max_memory < _LEAST_MEMORY:
            raise UsageError(f"--max-memory must be at least 1GiB, not {options.max_memory.human_readable()}.")

    @contextmanager
    def labelled(
        self, scene: Scene, neighbors: Neighbors, folder: Path | None, infer: Infer
    ) -> Iterator["ChunkLabels"]:
        """Run the model over the scene, with temporary files in `folder`."""
        with (
            naming(scene.item),
            closing(TiledScene(scene, self._voxelling, folder)) as tiled,
            closing(Table(_RESULT, folder)) as results,
        ):
            for cloud, lender in neighbors.lent_to(scene):
                tiled.borrow(cloud, lender)
            inputs = Inputs(self._features, scene.lacking(self._optional))
            with progress.track(f"Labelling {Path(str(scene.item)).name}", tiled.own_records) as advance:
                for box in tiled.boxes(self._most_voxels):
                    self._label(tiled.tile(box), inputs, results, infer, advance)
            yield ChunkLabels(tiled, results)

    def _label(self, tile: Tile, inputs: Inputs, results: Table, infer: Infer, advance: progress.Advance) -> None:
        settings, options = self._settings, self._options
        kind = SteppedPoll if settings.step else CoveringPoll
        poll = kind(tile, inputs, settings, self._classes, options.votes, options.seed)
        records, done = sum(len(voxels) for _, voxels in tile.spans), itertools.count()
        for group in poll.alike():
            batches = infer(poll, [(index, 0) for index in group])
            for index, logits in zip(group, itertools.chain.from_iterable(batches), strict=True):
                poll.add(index, logits)
                before = next(done)
                advance(records * (before + 1) // len(poll) - records * before // len(poll))
        probabilities = poll.probabilities()
        found = np.empty(len(probabilities), _RESULT)
        found["index"] = best = probabilities.argmax(1)
        found["confidence"] = probabilities[np.arange(len(best)), best]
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
