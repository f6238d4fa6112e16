"""A synthetic aerial survey: rolling ground, houses, trees, hedges, cars and a power line, as LAZ tiles in a row."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import laspy
import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from pyptk import Dataset, Item
from pyptk.data import cache
from pyptk.errors import UsageError

CLASSES = {"car": 1, "ground": 2, "hedge": 3, "tree": 5, "building": 6, "wire": 14}
LOT = 20.0
"""Metres. The town is a grid of square lots, each a function of its place alone."""

_VERSION = 1
_CORNER = (500_000.0, 5_000_000.0, 100.0)
_INTENSITY = {"car": 900, "ground": 700, "hedge": 600, "tree": 450, "building": 800, "wire": 250}

Points = NDArray[np.float64]
"""(N, 5): x, y and z from the town's corner, the class code, and the return number."""


def town(
    path: Path | None = None,
    *,
    train: PositiveInt = 3,
    test: NonNegativeInt = 1,
    lots: PositiveInt = 5,
    density: PositiveFloat = 10.0,
    seed: NonNegativeInt = 0,
) -> Dataset:
    """train, test: tiles. lots: of 20 m along a tile's side. density: pulses per square metre."""
    if path:
        raise UsageError("town is made on the spot, and takes no --data. To use a folder, name it in place of town.")

    def fill(folder: Path) -> None:
        for tile in range(train + test):
            places = [(tile * lots + column, row) for column in range(lots) for row in range(lots)]
            write_laz(folder / f"town-{tile}.laz", (lot(*place, density, seed) for place in places))

    folder = cache.build_once(
        cache.cache_folder() / "town" / cache.key(_VERSION, train + test, lots, density, seed), fill
    )
    items = [Item(folder / f"town-{tile}.laz") for tile in range(train + test)]
    splits = {"train": items[:train], "test": items[train:]}
    return Dataset(task="scenes", splits=splits, classes=list(CLASSES), codes=list(CLASSES.values()), units="m")


def write_laz(path: Path, pieces: Iterable[Points]) -> None:
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.offsets, header.scales = np.array(_CORNER), np.full(3, 0.01)
    rng, typical = np.random.default_rng(0), np.zeros(max(CLASSES.values()) + 1)
    typical[list(CLASSES.values())] = [_INTENSITY[name] for name in CLASSES]
    with laspy.open(path, "w", header=header) as writer:
        for piece in pieces:
            points, codes = laspy.ScaleAwarePointRecord.zeros(len(piece), header=header), piece[:, 3].astype(np.uint8)
            points.x, points.y, points.z = (piece[:, :3] + _CORNER).T
            points.classification, points.intensity = codes, typical[codes] * rng.lognormal(0, 0.35, len(piece))
            points.return_number = piece[:, 4].astype(np.uint8)
            points.number_of_returns = (piece[:, 4] + np.isin(codes, (CLASSES["tree"], CLASSES["wire"]))).astype(
                np.uint8
            )
            writer.write_points(points)


def lot(column: int, row: int, density: float, seed: int) -> Points:
    """What pulses from above hit first, and for some of those in trees the surface below too."""
    rng = np.random.default_rng([seed, column + 2**31, row + 2**31])
    across = rng.uniform(0, LOT, (rng.poisson(density * LOT**2), 2))
    heights, codes = np.zeros(len(across)), np.full(len(across), CLASSES["ground"])
    for name, tops in _solids(across, rng):
        codes[tops > heights], heights = CLASSES[name], np.maximum(heights, tops)

    crowns = np.zeros(len(across))
    for _ in range(rng.poisson(1.5)):
        radius, top = rng.uniform(1.5, 4), rng.uniform(4, 14)
        inside = 1 - ((across - rng.uniform(radius, LOT - radius, 2)) ** 2).sum(1) / radius**2
        dome = top - radius * (1 - np.sqrt(np.maximum(inside, 0))) - rng.exponential(0.6, len(across))
        crowns = np.maximum(crowns, np.where(inside > 0, dome, 0))
    shaded = crowns > heights
    layers = [
        np.column_stack([across, heights, codes, 1 + shaded])[~shaded | (rng.random(len(across)) < 0.4)],
        np.column_stack([across, crowns, np.full(len(across), CLASSES["tree"]), np.ones(len(across))])[shaded],
    ]
    if row % 5 == 2:
        along = rng.uniform(0, LOT, rng.poisson(0.3 * density * LOT))
        wires = [along, 2 + rng.integers(2, size=len(along)), 16 + (along / LOT * 2 - 1) ** 2]
        layers.append(np.column_stack([*wires, np.full(len(along), CLASSES["wire"]), np.ones(len(along))]))

    points = np.concatenate(layers)
    points[:, :2] += (column * LOT, row * LOT)
    x, y = points[:, 0], points[:, 1]
    points[:, 2] += 4 * np.sin(x / 47) * np.cos(y / 61) + 0.3 * np.sin(x / 5 + y / 7) + rng.normal(0, 0.03, len(points))
    return points


def _solids(across: NDArray[Any], rng: np.random.Generator) -> Iterator[tuple[str, NDArray[Any]]]:
    """Each thing's class, and its height under every pulse."""

    def footprint(length: float, width: float) -> tuple[NDArray[np.bool_], NDArray[Any]]:
        """Which pulses fall on it, and how near to its middle line, from 0 to 1."""
        margin, angle = min(np.hypot(length, width) / 2, LOT / 2), rng.uniform(0, np.pi)
        turn = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
        u, v = np.abs((across - rng.uniform(margin, LOT - margin, 2)) @ turn).T
        return (u < length / 2) & (v < width / 2), 1 - 2 * v / width

    if rng.random() < 0.6:
        inside, ridge = footprint(rng.uniform(6, 15), rng.uniform(4, 9))
        yield "building", inside * (rng.uniform(2.5, 9) + ridge * rng.choice([0, 1.5, 3]))
    for _ in range(rng.poisson(0.8)):
        inside, ridge = footprint(rng.uniform(3.8, 5), 1.8)
        yield "car", inside * (rng.uniform(1.1, 1.6) + 0.2 * ridge)
    for _ in range(rng.poisson(0.8)):
        inside, _ = footprint(rng.uniform(2, 12), rng.uniform(0.8, 2))
        yield "hedge", inside * (rng.uniform(0.7, 2) - rng.exponential(0.15, len(across)))
