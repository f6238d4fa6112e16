"""From objects to a classifier's inputs."""

import hashlib
import math
from collections.abc import Sequence
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from pyptk import ops
from pyptk.cloud import NORMAL_FIELDS
from pyptk.contracts.card import Description
from pyptk.contracts.dataset import Axis
from pyptk.data import transforms
from pyptk.data.features import scaled_features
from pyptk.data.objects import Pool
from pyptk.data.views.camera import USUAL_VIEWS, view_counts
from pyptk.tasks.base import Sample, Samples
from pyptk.tasks.objects.settings import DERIVED_FEATURES, SHAPE_FEATURES, SIZE_FEATURE, ObjectSettings

Use = Literal["train", "val", "score", "predict"]

_SHAPE_NEIGHBORS = 16
_FARTHEST = 3
"""Deviations. Beyond that, a derived value is one that training hardly saw."""


class Reading(NamedTuple):
    """How the objects' coordinates are meant: for clouds and for meshes, the vertical and the metres in a unit."""

    up: Axis
    mesh_up: Axis
    metres: float
    mesh_metres: float

    def metres_in(self, pool: Pool) -> float:
        return self.mesh_metres if pool.from_mesh else self.metres


class ObjectSamples(Samples):
    """Each draw is a fresh subset of an object's points, in the unit ball: z up, or for a view, z along the ray to it.

    A mesh that is rendered stands for many views. In training, those are fresh each time, and draws are augmented.
    Otherwise draws do not depend on the object's place among the others.
    """

    settings: ObjectSettings
    settings_type: ClassVar[type[ObjectSettings]] = ObjectSettings
    names: Sequence[str]
    """Of the objects, for pictures."""

    def __init__(
        self,
        pools: Sequence[Pool],
        labels: Sequence[int],
        description: Description,
        reading: Reading,
        *,
        seed: int,
        use: Use,
    ) -> None:
        self.settings = self.settings_type(**description.samples)
        self._seed, self._use, self._dim, self._reading = seed, use, description.dim, reading
        self._subjects = {place: pool.subject for place, pool in enumerate(pools) if pool.subject}
        self._digests = np.array([pool.digest for pool in pools], np.int64)
        self._scales = np.array([pool.scale * reading.metres_in(pool) for pool in pools])
        counts = self._counts(np.array(labels, np.int64))
        self._firsts, self.labels = np.cumsum([0, *counts]), np.repeat(np.array(labels, np.int64), counts)

        fields = [feature for feature in description.features if feature.name not in DERIVED_FEATURES]
        self._derived = {one.name: one for one in description.features if one.name in DERIVED_FEATURES}
        self._model_axes = np.argsort(transforms.Z_UP_ORDER[self.settings.model_up]) if self._dim == 3 else [0, 1]
        names = [feature.name for feature in fields]
        has_normals = self._dim == 3 and set(NORMAL_FIELDS) <= set(names)
        self._normals = [names.index(name) for name in NORMAL_FIELDS] if has_normals else []
        # One tensor, which loader workers share however they are started.
        self._starts = np.cumsum([0, *(len(pool.positions) for pool in pools)])
        self._rows = torch.empty(int(self._starts[-1]), self._dim + len(names), dtype=torch.float32)
        for pool, rows in zip(pools, np.split(self._rows.numpy(), self._starts[1:-1]), strict=True):
            turn = self._frame(pool, description.up)
            rows[:, : self._dim] = pool.positions @ turn
            features = rows[:, self._dim :]
            features[:] = scaled_features(pool.fields, fields, len(rows))
            if has_normals:
                features[:, self._normals] = features[:, self._normals] @ turn

    def _counts(self, labels: NDArray[np.int64]) -> NDArray[np.int64]:
        """How many samples each object stands for."""
        counts, meshes, settings = np.ones(len(labels), np.int64), list(self._subjects), self.settings
        if meshes and self._use != "predict":
            sizes = np.unique(labels[meshes], return_counts=True)[1]
            trained = settings.class_views or (settings.views or USUAL_VIEWS) * int(sizes.max())
            scored = min(trained, math.ceil(settings.scored_views / len(sizes)))
            counts[meshes] = view_counts(labels[meshes], trained if self._use == "train" else scored)
        return counts

    def _frame(self, pool: Pool, trained_up: Axis) -> NDArray[np.float32]:
        """(D, D), to multiply its points by."""
        unturned = np.eye(self._dim, dtype=np.float32)
        if self._dim == 2:
            return unturned
        if self.settings.partial:
            return unturned if pool.is_centred else transforms.facing(pool.center, pool.up)
        order, signs = transforms.upright(self._reading.mesh_up if pool.from_mesh else self._reading.up, trained_up)
        return unturned[:, order] * np.array(signs, np.float32)

    def __len__(self) -> int:
        return len(self.labels)

    def epoch_order(self, rng: np.random.Generator) -> NDArray[np.int64]:
        """Rare classes' objects come more often. Evenly spaced picks keep each within one of its fair share."""
        shuffled = rng.permutation(len(self))
        shares = np.cumsum(np.bincount(self.labels)[self.labels[shuffled]] ** -self.settings.balance)
        picks = (np.arange(len(self)) + 0.5) * shares[-1] / len(self)
        return rng.permutation(shuffled[np.searchsorted(shares, picks)])

    def fingerprint(self) -> str:
        return hashlib.sha256(self._digests.tobytes() + self.labels.tobytes()).hexdigest()

    def draw(self, index: int, number: int) -> Sample:
        index, settings, training = range(len(self))[index], self.settings, self._use == "train"
        rng, pool, metres, chosen = self._drawn(index, number)
        points, features = np.hsplit(pool.take(chosen, axis=0), [self._dim])
        spread = transforms.spread(points) * metres if SIZE_FEATURE in self._derived else 0

        matrix = self._random_map(rng) if training else np.eye(self._dim, dtype=np.float32)
        matrix = matrix[:, self._model_axes]
        points = points @ matrix
        points = (
            (points - points.mean(0)) * np.float32(metres) if settings.metres else transforms.into_unit_ball(points)
        )
        if self._normals:
            features[:, self._normals] = transforms.mapped_normals(features[:, self._normals], matrix)
        if training and (settings.zoom or settings.shift):
            points *= (1 + settings.zoom) ** rng.uniform(-1, 1)
            points += rng.uniform(-settings.shift, settings.shift, self._dim)
        if jitter := {"train": settings.jitter, "val": settings.val_jitter}.get(self._use):
            points += jitter * rng.standard_normal(points.shape, np.float32)
        if self._derived:
            features = np.hstack([features, self._derived_features(points, spread)])
        return self._labelled(
            Sample(points, features, int(self.labels[index]), int(rng.integers(2**62))), index, chosen
        )

    def _labelled(self, sample: Sample, index: int, chosen: NDArray[np.int64]) -> Sample:
        return sample

    def place(self, index: int) -> int:
        """Among the objects."""
        return int(np.searchsorted(self._firsts, index, side="right")) - 1

    def chosen(self, index: int, number: int) -> NDArray[np.int64]:
        """Which points of its object's pool a draw has."""
        return self._drawn(index, number)[-1]

    def standing(self, place: int) -> NDArray[np.float32]:
        """All points of an object's pool, with z up."""
        return self._rows.numpy()[self._starts[place] : self._starts[place + 1], : self._dim]

    def picture(self, index: int) -> tuple[NDArray[np.float32], NDArray[np.float32] | None]:
        """The points of a draw with z up, and their first feature if they have one."""
        _, pool, _, chosen = self._drawn(index, 0)
        points, features = np.hsplit(pool[chosen], [self._dim])
        upright = points[:, [0, 2, 1]] * np.array([1, 1, -1], np.float32) if self.settings.partial else points
        return upright, features[:, 0] if features.shape[1] else None

    def _drawn(
        self, index: int, number: int
    ) -> tuple[np.random.Generator, NDArray[np.float32], float, NDArray[np.int64]]:
        """The draw's generator, what `_pool` gives, and the rows chosen."""
        settings, training = self.settings, self._use == "train"
        rng = np.random.default_rng([self._seed, number, index + 1 if training else 0])
        pool, metres = self._pool(index, rng)
        rows = np.arange(len(pool))
        if training and settings.partial and rng.random() < settings.occlusion:
            rows = rows[transforms.unoccluded(pool[:, :3], rng)]
        if settings.replace:
            return rng, pool, metres, rows[rng.integers(len(rows), size=settings.points)]
        return rng, pool, metres, np.resize(rng.permutation(rows), settings.points)

    def _derived_features(self, points: NDArray[np.float32], spread: float) -> NDArray[np.float32]:
        values = {SIZE_FEATURE: np.full(len(points), math.log(spread or 1e-30), np.float32)}
        if self.settings.geometry:
            normals, spreads, _ = ops.local_shape(points, _SHAPE_NEIGHBORS)
            # A normal has no side of its own, so it is turned to the camera, or away from the middle.
            outward = -normals[:, 2] if self.settings.partial else np.einsum("nd,nd->n", normals, points)
            curvature = spreads[:, 2] ** 2 / np.maximum(np.einsum("nd,nd->n", spreads, spreads), 1e-20)
            values |= dict(zip(SHAPE_FEATURES, (*(normals.T * np.where(outward < 0, -1, 1)), curvature), strict=True))
        return scaled_features(values, list(self._derived.values()), len(points)).clip(-_FARTHEST, _FARTHEST)

    def _pool(self, index: int, rng: np.random.Generator) -> tuple[NDArray[np.float32], float]:
        """The rows to draw from, and the metres in their unit."""
        place = self.place(index)
        if place not in self._subjects:
            return self._rows.numpy()[self._starts[place] : self._starts[place + 1]], self._scales[place]
        if self._use != "train":  # Every vote is on the same view.
            rng = np.random.default_rng([int(self._digests[place]) % 2**64, index - self._firsts[place], self._seed])
        _, up, _, metres = self._reading
        view = self.settings.camera.view(self._subjects[place], self.settings.points, rng, up=up, metres=metres)
        return view @ transforms.facing(view.mean(0)), 1.0

    def _random_map(self, rng: np.random.Generator) -> NDArray[np.float32]:
        settings = self.settings
        matrix = transforms.random_linear_map(
            rng, self._dim, stretch=settings.stretch or 0, mirror=settings.mirror, rotate=settings.rotate or "none"
        )
        if settings.tilt:
            angles = settings.tilt * rng.normal(size=3).clip(-3, 3) * [self._dim == 3, self._dim == 3, 1]
            matrix = matrix @ transforms.turns(angles)[: self._dim, : self._dim].astype(np.float32)
        if settings.shear:
            matrix[:, 0] += rng.uniform(-settings.shear, settings.shear) * matrix[:, -1]
        return matrix
