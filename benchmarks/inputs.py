"""What is timed on: synthetic clouds of several kinds, or the user's own, repeated to any size."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import pyptk
from ptk_datasets import town
from pyptk import io, registry

OWN = "yours"
_DENSITY = 20
_PIECE = 1_000_000


@dataclass(frozen=True)
class Choice:
    """The command line. names: parts of the wanted rows' names. data: files and folders of the user's."""

    names: list[str]
    sizes: list[int]
    kinds: list[str]
    data: list[Path]
    device: str
    model: Path | None

    def wants(self, name: str) -> bool:
        return not self.names or any(part in name for part in self.names)

    @property
    def large_sizes(self) -> list[int]:
        return [size for size in self.sizes if size >= 100_000]

    @property
    def scene_kind(self) -> str:
        """For the rows that have only one kind."""
        return next((kind for kind in (OWN, "surface") if kind in self.kinds), self.kinds[0])

    def pieces(self, kind: str, count: int) -> Iterator[town.Points]:
        """That many points in all, with a class and a return number."""
        source = _mosaic(count, self.data) if kind == OWN else KINDS[kind](count)
        while count:
            gathered, size = [], 0
            while size < min(count, _PIECE):
                gathered.append(next(source))
                size += len(gathered[-1])
            yield np.concatenate(gathered)[:count]
            count -= min(size, count)

    def cloud(self, kind: str, count: int) -> np.ndarray:
        """(count, 3) in float32, from the origin."""
        points = np.concatenate([piece[:, :3] for piece in self.pieces(kind, count)])
        return (points - points.min(0)).astype(np.float32)


def shapes(count: int, points: int) -> np.ndarray:
    """(count, points, 3): synthetic objects, each in the unit ball."""
    items = registry.datasets.create("shapes", points=points).splits["train"]
    clouds = np.stack([item.source().positions for item in items[:: len(items) // count][:count]])
    clouds -= clouds.mean(1, keepdims=True)
    return (clouds / np.linalg.norm(clouds, axis=2).max(1)[:, None, None]).astype(np.float32)


def columns(scene: np.ndarray, count: int, points: int) -> np.ndarray:
    """(count, points, 3): square columns of a scene, centred and shuffled."""
    rng = np.random.default_rng(0)
    centres = scene[rng.integers(len(scene), size=count)]
    nearest = (np.argpartition(np.abs(scene - centre)[:, :2].max(1), points)[:points] for centre in centres)
    return np.stack([scene[rng.permutation(rows)] - centre for rows, centre in zip(nearest, centres, strict=True)])


def uniform(count: int) -> Iterator[town.Points]:
    """A slab 10 m high, in no order."""
    rng, side = np.random.default_rng(0), math.sqrt(count / _DENSITY)
    while True:
        yield _labelled(rng.random((min(count, _PIECE), 3)) * (side, side, min(side, 10)))


def surface(count: int) -> Iterator[town.Points]:
    """An aerial survey, lot by lot."""
    side = math.ceil(math.sqrt(count / _DENSITY) / town.LOT)
    return (town.lot(column, row, _DENSITY, 0) for column in itertools.count() for row in range(side))


def terrestrial(count: int) -> Iterator[town.Points]:
    """Density falls with the square of the range, and the points come in no order."""
    surfaces = np.concatenate([town.lot(column, row, 10, 0) for column in range(-7, 7) for row in range(-7, 7)])
    shares = np.cumsum(1 / (4 + (surfaces[:, :2] ** 2).sum(1)))
    rng, size = np.random.default_rng(0), min(count, _PIECE)
    while True:
        piece = surfaces[np.searchsorted(shares, rng.random(size) * shares[-1])]
        piece[:, :3] += rng.normal(0, 0.1, (size, 3))
        yield piece


def duplicates(count: int) -> Iterator[town.Points]:
    """Each point about eight times, and a fifth of all at the origin, as a scanner writes missing returns."""
    rng = np.random.default_rng(0)
    for lot in surface(count):
        piece = lot[rng.integers(min(len(lot), count) // 10, size=len(lot))]
        piece[rng.random(len(piece)) < 0.2, :3] = 0
        yield piece


def gridded(count: int) -> Iterator[town.Points]:
    """A raster in its own order, with heights in steps, so that most distances tie."""
    side = math.ceil(math.sqrt(count))
    for first in itertools.count(0, _PIECE):
        x, y = np.divmod(np.arange(first, first + min(count, _PIECE)), side)
        yield _labelled(np.column_stack([x, y, np.round(20 * np.sin(x / 190) * np.cos(y / 240))]) / 4)


KINDS = {kind.__name__: kind for kind in (uniform, surface, terrestrial, duplicates, gridded)}


def _labelled(points: np.ndarray) -> town.Points:
    codes = np.where(points[:, 2] > 2, town.CLASSES["tree"], town.CLASSES["ground"])
    return np.column_stack([points, codes, np.ones(len(points))])


def _mosaic(count: int, data: list[Path]) -> Iterator[town.Points]:
    """The user's clouds side by side, and then again."""
    files = [
        file for path in data for file in (filter(io.is_readable, io.files_under(path)) if path.is_dir() else [path])
    ]
    clouds = [pyptk.read(file).finite() for file in files]
    width = max(np.ptp(cloud.positions[:, :2], axis=0).max() for cloud in clouds)
    side = math.ceil(math.sqrt(count / np.mean([len(cloud) for cloud in clouds])))
    for number, cloud in enumerate(itertools.cycle(clouds)):
        corner = np.percentile(cloud.positions, (0, 0, 5), axis=0).diagonal()
        piece = _labelled(cloud.positions - corner + np.multiply((*divmod(number, side), 0), width))
        piece[:, 4] = cloud.fields.get("return_number", 1)
        yield piece
