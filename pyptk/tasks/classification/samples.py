"""From objects to a classifier's inputs."""

import hashlib
from collections.abc import Sequence
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat

from pyptk.cloud import NORMAL_FIELDS
from pyptk.contracts.card import Description
from pyptk.contracts.dataset import Axis
from pyptk.data import transforms
from pyptk.data.features import scaled_features
from pyptk.data.objects import Pool
from pyptk.tasks.base import Sample, Samples
from pyptk.tasks.settings import SampleSettings, Share


class ObjectSettings(SampleSettings):
    """The [samples] table of a classifier's run. docs/settings.md explains each key."""

    points: Annotated[int, Field(ge=1, le=1 << 20)] = 1024
    replace: bool = False
    rotate: transforms.Rotation = "up"
    mirror: bool = False
    stretch: NonNegativeFloat = 0.15
    jitter: NonNegativeFloat = 0.0
    balance: Share = 0.3

    @property
    def pool_size(self) -> int:
        """How many of an object's points are kept to draw from."""
        return 2 * self.points


class ObjectSamples(Samples):
    """Each draw is a fresh subset of an object's points, z up and in the unit ball.

    In training, draws are also augmented. Otherwise they do not depend on the object's place among the others.
    trained_up: that of the training clouds, if `description` has been given another.
    """

    def __init__(
        self,
        pools: Sequence[Pool],
        labels: Sequence[int],
        description: Description,
        *,
        seed: int,
        training: bool,
        trained_up: Axis | None = None,
    ) -> None:
        self.labels = np.array(labels, np.int64)
        self._settings = ObjectSettings(**description.samples)
        self._seed, self._training, self._dim = seed, training, description.dim
        self._digests = np.array([pool.digest for pool in pools], np.int64)
        self._starts = np.cumsum([0, *(len(pool.positions) for pool in pools)])

        names = [feature.name for feature in description.features]
        has_normals = self._dim == 3 and set(NORMAL_FIELDS) <= set(names)
        self._normals = [names.index(name) for name in NORMAL_FIELDS] if has_normals else []
        # One tensor, which loader workers share however they are started.
        self._rows = torch.empty(int(self._starts[-1]), self._dim + len(names), dtype=torch.float32)
        for pool, rows in zip(pools, np.split(self._rows.numpy(), self._starts[1:-1]), strict=True):
            up = description.mesh_up if pool.from_mesh else description.up
            order, signs = transforms.upright(up, trained_up or description.up) if self._dim == 3 else ([0, 1], 1)
            rows[:, : self._dim] = pool.positions[:, order] * signs
            features = rows[:, self._dim :]
            features[:] = scaled_features(pool.fields, description.features, len(rows))
            if has_normals:
                features[:, self._normals] = features[:, self._normals][:, order] * signs

    def __len__(self) -> int:
        return len(self.labels)

    def epoch_order(self, rng: np.random.Generator) -> NDArray[np.int64]:
        """Rare classes' objects come more often. Evenly spaced picks keep each within one of its fair share."""
        shuffled = rng.permutation(len(self))
        shares = np.cumsum(np.bincount(self.labels)[self.labels[shuffled]] ** -self._settings.balance)
        picks = (np.arange(len(self)) + 0.5) * shares[-1] / len(self)
        return rng.permutation(shuffled[np.searchsorted(shares, picks)])

    def fingerprint(self) -> str:
        return hashlib.sha256(self._digests.tobytes() + self.labels.tobytes()).hexdigest()

    def draw(self, index: int, number: int) -> Sample:
        index = range(len(self))[index]
        settings = self._settings
        rng = np.random.default_rng([self._seed, number, index + 1 if self._training else 0])
        pool = self._rows.numpy()[self._starts[index] : self._starts[index + 1]]
        if settings.replace:
            chosen = rng.integers(len(pool), size=settings.points)
        else:
            chosen = np.resize(rng.permutation(len(pool)), settings.points)
        points, features = np.hsplit(pool.take(chosen, axis=0), [self._dim])

        matrix = np.eye(self._dim, dtype=np.float32)
        if self._training:
            matrix = transforms.random_linear_map(
                rng, self._dim, stretch=settings.stretch, mirror=settings.mirror, rotate=settings.rotate
            )
        points = transforms.into_unit_ball(points @ matrix)
        if self._normals:
            features[:, self._normals] = transforms.mapped_normals(features[:, self._normals], matrix)
        if self._training and settings.jitter:
            points += settings.jitter * rng.standard_normal(points.shape, np.float32)
        return Sample(points, features, int(self.labels[index]), int(rng.integers(2**62)))
