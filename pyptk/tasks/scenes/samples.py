"""Columns drawn from the training blocks."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk import ops
from pyptk.cloud import COLOR_FIELDS
from pyptk.contracts.card import Description
from pyptk.data import transforms
from pyptk.data.scenes.blocks import Block
from pyptk.data.scenes.survey import RANKED_FIELDS
from pyptk.tasks.base import Sample, Samples
from pyptk.tasks.scenes.columns import Inputs, class_indices, is_held_out
from pyptk.tasks.scenes.settings import SceneSettings

_MOST_VALIDATION_POINTS = 250_000


class _BlockSamples(Samples):
    def __init__(self, description: Description) -> None:
        self._settings = settings = SceneSettings(**description.samples)
        self._width, self._held_out = settings.column or 0.0, settings.held_out or 0.0
        self._classes, self._inputs = description.classes, Inputs(description.features)

    def _column(self, block: Block, center: NDArray[Any], rng: np.random.Generator) -> tuple[Sample, NDArray[np.bool_]]:
        """Also, which of the points are held out. Points repeated to fill the sample have no label."""
        members = ops.extract_column(block.positions, block.grid, center, self._width)
        chosen = np.resize(rng.permutation(members), self._settings.points)
        positions, labels = block.positions.take(chosen, axis=0), class_indices(self._classes, block.codes[chosen])
        labels[len(members) :] = -1
        features = self._inputs.features(block.features.take(chosen, axis=0))
        sample = Sample(self._inputs.points(positions, center), features, labels, int(rng.integers(2**62)))
        return sample, is_held_out(positions + block.origin, self._width, self._held_out)


class TrainingColumns(_BlockSamples):
    """Each column lies around a voxel of a class that was drawn first, so that rare classes come more often.

    An epoch has about as many points as the blocks have voxels. thinned: sparser copies of the blocks.
    """

    def __init__(
        self, blocks: Sequence[Block], thinned: Sequence[Block], description: Description, seed: int, digest: str
    ) -> None:
        super().__init__(description)
        self._seed, self._digest = seed, digest
        self._size = max(math.ceil(sum(len(block.codes) for block in blocks) / self._settings.points), 2)
        self._groups: list[tuple[Block, int]] = []
        shares = []
        for group, share in ((blocks, 1 - self._settings.thinned), (thinned, self._settings.thinned)):
            pairs = [(block, code) for block in group for code in block.by_code]
            indices = class_indices(self._classes, np.array([code for _, code in pairs]))
            self._groups += [pair for pair, index in zip(pairs, indices, strict=True) if index >= 0]
            sizes, indices = (
                np.array([len(block.by_code[code]) for block, code in pairs])[indices >= 0],
                indices[indices >= 0],
            )
            counts = np.bincount(indices, sizes, len(self._classes))
            if group is blocks:
                self.class_counts = counts
            weights = sizes * counts[indices] ** -self._settings.balance
            shares.append(share * weights / (weights.sum() or 1))
        self._cumulative = np.cumsum(np.concatenate(shares))

        names = [feature.name for feature in description.features]
        groups = [COLOR_FIELDS, *([name] for name in RANKED_FIELDS)]
        self._sensors = [[names.index(name) for name in group if name in names] for group in groups]

    def __len__(self) -> int:
        return self._size

    def fingerprint(self) -> str:
        return self._digest

    def draw(self, index: int, number: int) -> Sample:
        settings, rng = self._settings, np.random.default_rng([self._seed, number, range(len(self))[index]])
        block, code = self._groups[np.searchsorted(self._cumulative, rng.random() * self._cumulative[-1])]
        center = block.positions[rng.choice(block.by_code[code]), :2] + rng.uniform(-0.3, 0.3, 2) * self._width
        (points, features, labels, seed), held_out = self._column(block, center, rng)
        # Another sensor, or another day, shifts a whole area's intensity and colour, or has none worth the name.
        for columns in filter(None, self._sensors):
            gain = np.exp(rng.normal(0, settings.field_noise)) * (rng.random() >= settings.field_dropout)
            features[:, columns] = gain * (features[:, columns] + rng.normal(0, settings.field_noise, len(columns)))
        matrix = transforms.random_linear_map(
            rng, 3, stretch=settings.stretch, mirror=settings.mirror, rotate=settings.rotate
        )
        return Sample(points @ matrix, features, np.where(held_out, -1, labels), seed)


class ValidationColumns(_BlockSamples):
    """A fixed, capped sample of the held-out squares, or of all squares if the blocks were never trained on."""

    def __init__(self, blocks: Sequence[Block], description: Description, *, all_squares: bool) -> None:
        super().__init__(description)
        self._squares = []
        for block in blocks:
            labelled = block.positions[class_indices(self._classes, block.codes) >= 0] + block.origin
            centers = (ops.occupancy_grid(labelled, self._width, origin=(0, 0, 0)).cells + 0.5) * self._width
            centers = centers if all_squares else centers[is_held_out(centers, self._width, self._held_out)]
            self._squares += [(block, center - block.origin[:2]) for center in centers]
        order = np.random.default_rng(0).permutation(len(self._squares))
        self._squares = [
            self._squares[place] for place in order[: math.ceil(_MOST_VALIDATION_POINTS / self._settings.points)]
        ]

    def __len__(self) -> int:
        return len(self._squares)

    def draw(self, index: int, number: int) -> Sample:
        """Every vote has the same points, and another seed for the model."""
        sample, _ = self._column(*self._squares[index], np.random.default_rng(index))
        return sample._replace(seed=sample.seed + number)
