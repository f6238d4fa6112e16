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
from pyptk.data.scenes.inputs import Inputs
from pyptk.data.scenes.survey import RANKED_FIELDS
from pyptk.tasks.base import Sample, Samples
from pyptk.tasks.scenes.settings import SceneSettings
from pyptk.tasks.scenes.targets import class_indices, is_held_out

_MOST_VALIDATION_POINTS = 250_000
_RETURN_FIELDS = ("return_number", "number_of_returns")


class _BlockSamples(Samples):
    settings: SceneSettings

    def __init__(self, description: Description) -> None:
        self.settings = settings = SceneSettings(**description.samples)
        self._width, self._held_out = settings.column or 0.0, settings.held_out or 0.0
        self._classes, self._inputs = description.classes, Inputs(description.features)

    def _column(
        self, block: Block, center: NDArray[Any], rng: np.random.Generator, *, replace: bool = False
    ) -> tuple[Sample, NDArray[np.bool_]]:
        """With unscaled features; and which points are held out. Those repeated to fill the sample have no label."""
        members, size = block.column(center, self._width), self.settings.points
        chosen = np.resize(rng.choice(members, size if replace else min(size, len(members)), replace=replace), size)
        positions, labels = block.positions.take(chosen, axis=0), class_indices(self._classes, block.codes[chosen])
        labels[size if replace else len(members) :] = -1
        points = self._inputs.points(positions, center)
        sample = Sample(points, block.features(chosen), labels, int(rng.integers(2**62)))
        return sample, is_held_out(positions + block.origin, self._width, self._held_out)


class TrainingColumns(_BlockSamples):
    """Each column lies around a voxel of a class that was drawn first, so that rare classes come more often.

    An epoch has about as many points as the blocks have voxels. varied: variants of the blocks.
    """

    def __init__(
        self, blocks: Sequence[Block], varied: Sequence[Block], description: Description, seed: int, digest: str
    ) -> None:
        super().__init__(description)
        self._seed, self._digest, settings = seed, digest, self.settings
        self._size = settings.per_epoch or max(math.ceil(sum(map(len, blocks)) / settings.points), 2)
        self._groups: list[tuple[Block, int]] = []
        learned, shares = {int(code) for found in self._classes for code in found.codes}, []
        for group, share in ((blocks, 1 - settings.varied), (varied, settings.varied)):
            pairs = [(block, code) for block in group for code in block.counts if code in learned]
            # By a class's size in each block, so that one large field is not all that is seen of a class.
            weights = np.array([block.counts[code] for block, code in pairs]) ** (1 - settings.balance)
            self._groups += pairs
            shares.append(share * weights / (weights.sum() or 1))
        self._cumulative = np.cumsum(np.concatenate(shares))

        names = [feature.name for feature in description.features]
        self._colors, self._returns, *self._ranked = (
            [names.index(name) for name in group if name in names]
            for group in (COLOR_FIELDS, _RETURN_FIELDS, *([name] for name in RANKED_FIELDS))
        )

    def __len__(self) -> int:
        return self._size

    def fingerprint(self) -> str:
        return self._digest

    def draw(self, index: int, number: int) -> Sample:
        settings, rng = self.settings, np.random.default_rng([self._seed, number, range(len(self))[index]])
        block, code = self._groups[np.searchsorted(self._cumulative, rng.random() * self._cumulative[-1])]
        chosen = block.positions[rng.choice(block.with_code(code)), :2]
        center = chosen + rng.uniform(-1, 1, 2) * settings.offset * self._width
        (points, raw, labels, seed, _), held_out = self._column(block, center, rng, replace=settings.replace)
        if settings.color_jitter and len(self._colors) == len(COLOR_FIELDS):
            raw[:, self._colors] = transforms.jittered_colors(raw[:, self._colors], settings.color_jitter, rng)
        features = self._inputs.features(raw)
        # Another sensor, or another day, shifts a whole area's intensity and colour, or has none worth the name.
        for columns in filter(None, (self._colors, *self._ranked)):
            gain = np.exp(rng.normal(0, settings.field_noise)) * (rng.random() >= settings.field_dropout)
            features[:, columns] = gain * (features[:, columns] + rng.normal(0, settings.field_noise, len(columns)))
        features[:, self._returns] *= rng.random() >= settings.field_dropout / 2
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
            self._squares[place] for place in order[: math.ceil(_MOST_VALIDATION_POINTS / self.settings.points)]
        ]

    def __len__(self) -> int:
        return len(self._squares)

    def draw(self, index: int, number: int) -> Sample:
        """Every vote has the same points, and another seed for the model."""
        sample, _ = self._column(*self._squares[index], np.random.default_rng(index))
        return sample._replace(features=self._inputs.features(sample.features), seed=sample.seed + number)
