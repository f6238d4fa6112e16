"""What one pass over a scene tells of it."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk import ops
from pyptk.cloud import COLOR_FIELDS, PointCloud
from pyptk.contracts.settings import Settings
from pyptk.errors import DataError

NO_CODE = -1
_FLAGS = ("withheld", "synthetic")
_USUAL_CELL = 4.0  # metres
_POINTS_PER_CELL = (40, 2500)
_MOST_RESIZES = 5
_STRAYS = 0.001
_MOST_DENSITY_CELLS = 100_000
_QUANTILES = np.linspace(0, 1, 65)
_SAMPLED_PER_CHUNK = 10_000
RANKED_FIELDS = ("intensity", "reflectance", "nir")


class Survey(Settings):
    """Lengths are in metres, with z up.

    anchor: the first point, from which the scene's grids start. low, high: its bounds. bulk: both, without strays.
    spacing: between points, as if they lay on one plane. classes: points by code, or None if there are no labels.
    fields: those that are there, and whether any of each one's values is not zero.
    places: a digest of the positions. content: of the labels and the fields too.
    """

    points: int
    anchor: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    bulk: tuple[tuple[float, ...], ...]
    spacing: float
    classes: dict[int, int] | None
    fields: dict[str, bool]
    quantiles: dict[str, list[float]]
    brightest: float
    places: int
    content: str


def codes_of(cloud: PointCloud, label_field: str) -> NDArray[np.int32]:
    """(N,) class codes. Points that are unlabelled, withheld or synthetic get NO_CODE."""
    labels = cloud.fields.get(label_field)
    if labels is None:
        return np.full(len(cloud), NO_CODE, np.int32)
    usable = labels >= 0
    if (labels[usable] % 1).any() or (labels[usable] >= 2**31 - 1).any():
        raise DataError(f"The field '{label_field}' should hold whole class codes. Name another with --label-field.")
    for flag in cloud.fields.keys() & _FLAGS:
        usable &= cloud.fields[flag] == 0
    return np.where(usable, labels.astype(np.float64), NO_CODE).astype(np.int32)


def survey(chunks: Iterable[PointCloud], label_field: str) -> Survey:
    """chunks: finite points, in metres."""
    anchor, density = None, _Density()
    corners: list[Any] = []
    some: list[Any] = []
    classes: Counter[int] = Counter()
    fields: dict[str, bool] = {}
    samples: dict[str, list[NDArray[Any]]] = {}
    places, content = hashlib.sha256(), hashlib.sha256()
    points, brightest = 0, 0.0
    for cloud in chunks:
        fields = {name: fields.get(name) or bool(np.nan_to_num(values).any()) for name, values in cloud.fields.items()}
        if not len(cloud):
            continue
        anchor = cloud.positions[0] if anchor is None else anchor
        points += len(cloud)
        corners += [[axis.min() for axis in cloud.positions.T], [axis.max() for axis in cloud.positions.T]]
        step = len(cloud) // _SAMPLED_PER_CHUNK + 1
        some.append(cloud.positions[::step].copy())
        density.add(cloud.positions, anchor)
        codes, counts = np.unique(codes_of(cloud, label_field), return_counts=True)
        classes.update(dict(zip(codes.tolist(), counts.tolist(), strict=True)))
        places.update(cloud.positions.tobytes())
        for name, values in cloud.fields.items():
            content.update(name.encode() + values.tobytes())
            if name in RANKED_FIELDS:
                samples.setdefault(name, []).append(np.nan_to_num(values[::step]))
            if name in COLOR_FIELDS:
                brightest = max(brightest, float(np.nan_to_num(values).max()))
    del classes[NO_CODE]
    return Survey(
        points=points,
        anchor=(0, 0, 0) if anchor is None else tuple(anchor),
        low=tuple(np.min(corners or [(0, 0, 0)], axis=0)),
        high=tuple(np.max(corners or [(0, 0, 0)], axis=0)),
        bulk=np.quantile(np.concatenate(some or [[(0, 0, 0)]]), (_STRAYS, 1 - _STRAYS), axis=0).tolist(),
        spacing=density.spacing(),
        classes=dict(sorted(classes.items())) if label_field in fields else None,
        fields=fields,
        quantiles={name: np.quantile(np.concatenate(parts), _QUANTILES).tolist() for name, parts in samples.items()},
        brightest=brightest,
        places=int.from_bytes(places.digest()[:8], "little", signed=True),
        content=hashlib.sha256(places.digest() + content.digest()).hexdigest(),
    )


def cell_hashes(cells: NDArray[np.int64]) -> NDArray[np.uint64]:
    """Evenly spread 64-bit numbers, one for each row of cells (N, D)."""
    mixed = np.zeros(len(cells), np.uint64)
    for numbers in cells.T:
        mixed = (mixed + numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
        mixed ^= mixed >> np.uint64(29)
    return mixed


class _Density:
    """Points per occupied cell. Keeping the cells of lowest hash gives a fair sample, in any point order."""

    def __init__(self) -> None:
        self._cell, self._hashes = _USUAL_CELL, np.empty(0, np.uint64)
        self._counts: NDArray[Any] = np.empty(0)

    def add(self, positions: NDArray[np.float64], anchor: NDArray[np.float64]) -> None:
        grid = ops.occupancy_grid(positions, self._cell, origin=anchor)
        # The first chunk sets a size at which cells hold many points, and the scene many cells.
        for _ in range(0 if len(self._hashes) else _MOST_RESIZES):
            typical = np.median(np.diff(grid.starts))
            few_cells, (fewest, most) = len(grid.cells) < 64, _POINTS_PER_CELL
            if typical > most or (len(grid.cells) < 9 and len(positions) > 4 * fewest):
                self._cell /= 4
            elif typical < fewest and not few_cells:
                self._cell *= 4
            else:
                break
            grid = ops.occupancy_grid(positions, self._cell, origin=anchor)
        hashes, places = np.unique(np.concatenate([self._hashes, cell_hashes(grid.cells)]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([self._counts, np.diff(grid.starts)]))
        self._hashes, self._counts = hashes[:_MOST_DENSITY_CELLS], counts[:_MOST_DENSITY_CELLS]

    def spacing(self) -> float:
        return self._cell / float(np.median(self._counts)) ** 0.5 if len(self._counts) else self._cell
