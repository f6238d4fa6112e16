"""A synthetic dataset of objects with labelled parts. Proportions, joints and headings vary, so place says little."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from ptk_datasets.solids import Triangles, as_mesh, box, handle, lathe
from pyptk import Dataset, Item, Mesh, PointCloud
from pyptk.cloud import LABEL_FIELD
from pyptk.data.surface import sample_surface
from pyptk.data.transforms import turns
from pyptk.errors import UsageError

Rng = np.random.Generator
Solids = list[list[Triangles]]
"""For each of a category's parts. An object may lack some."""


def parts(
    path: Path | None = None,
    *,
    train: PositiveInt = 400,
    test: NonNegativeInt = 40,
    points: PositiveInt = 2000,
    seed: NonNegativeInt = 0,
) -> Dataset:
    """train, test: objects per category. The two splits never share an object."""
    if path:
        raise UsageError("parts is made on the spot, and takes no --data. To use a folder, name it in place of parts.")
    splits = {
        split: [
            Item(functools.partial(_make, name, (seed, part, kind, number), points), name, f"{split} {name} {number}")
            for number in range(count)
            for kind, name in enumerate(_CATEGORIES)
        ]
        for part, (split, count) in enumerate({"train": train, "test": test}.items())
    }
    names = {category: dict(enumerate(named.split())) for category, (_, named) in _CATEGORIES.items()}
    return Dataset(task="parts", splits=splits, classes=list(names), parts=names, up="z")


def _make(category: str, seed: tuple[int, ...], count: int) -> PointCloud:
    rng = np.random.default_rng(seed)
    solids = [(code, solid) for code, part in enumerate(_CATEGORIES[category][0](rng)) for solid in part]
    mesh = as_mesh([solid for _, solid in solids])
    codes = np.concatenate([np.full(3 * len(solid), code, np.uint8) for code, solid in solids])
    cloud = sample_surface(Mesh(mesh.positions, {LABEL_FIELD: codes}, faces=mesh.faces), count, rng, LABEL_FIELD)
    points = cloud.positions @ turns([*rng.normal(0, 0.05, 2), rng.uniform(0, 2 * np.pi)])
    # Rounded, so that processors whose sines differ in the last bit make the same data.
    return PointCloud((points + rng.normal(0, 0.004 * points.std(0).max(), points.shape)).round(4), cloud.fields)


def _leaning(solid: Triangles, angle: float, foot: tuple[float, float, float]) -> Triangles:
    """Turned about the x axis, and then moved."""
    return np.asarray(solid @ turns([angle, 0, 0]).T + foot)


def _legs(rng: Rng, width: float, depth: float, height: float) -> list[Triangles]:
    leg = rng.uniform(0.04, 0.07)
    if rng.random() < 0.3:
        return [lathe([0, 0.4 * depth, leg, leg], [0, 0, 0.05, height])]
    return [
        box((leg, leg, height), (x * (width - leg) / 2, y * (depth - leg) / 2, 0)) for x in (-1, 1) for y in (-1, 1)
    ]


def _chair(rng: Rng) -> Solids:
    width, depth, height = rng.uniform(0.4, 0.9), rng.uniform(0.4, 0.6), rng.uniform(0.25, 0.8)
    back = _leaning(
        box((width, 0.03, rng.uniform(0.3, 0.8)), (0, 0, 0)), -rng.uniform(0, 0.5), (0, depth / 2, height + 0.05)
    )
    rest = height + rng.uniform(0.2, 0.3)
    arms = [box((0.07, depth, 0.04), (x * (width / 2 + 0.04), -0.02, rest)) for x in (-1, 1)] * (rng.random() < 0.5)
    return [[box((width, depth, 0.04), (0, 0, height))], [back], _legs(rng, width, depth, height), arms]


def _table(rng: Rng) -> Solids:
    width, depth, height = rng.uniform(0.6, 1.6), rng.uniform(0.5, 0.9), rng.uniform(0.45, 1.1)
    shelf = box((width * rng.uniform(0.5, 0.8), depth * 0.7, 0.02), (0, 0, height * rng.uniform(0.25, 0.7)))
    return [
        [box((width, depth, 0.03), (0, 0, height))],
        _legs(rng, width, depth, height),
        [shelf] * (rng.random() < 0.5),
    ]


def _lamp(rng: Rng) -> Solids:
    length, lean, thickness, size = (
        rng.uniform(1, 3),
        rng.uniform(0, 0.9),
        rng.uniform(0.06, 0.12),
        rng.uniform(0.4, 0.9),
    )
    top = (0, -length * np.sin(lean), 0.12 + length * np.cos(lean))
    shade = _leaning(lathe([size, size * rng.uniform(0.2, 0.9)], [0, size]), rng.uniform(0, 1.5) + lean, top)
    stem = _leaning(lathe([thickness] * 2, [0, length]), lean, (0, 0, 0.12))
    return [[lathe([0, foot := rng.uniform(0.3, 0.8), foot, 0], [0, 0, 0.12, 0.12])], [stem], [shade]]


def _kettle(rng: Rng) -> Solids:
    height, waist = rng.uniform(1.4, 3), rng.uniform(0.9, 1.2)
    body = lathe([0, 0.9, waist, 0.9, 0], [0, 0, height / 2, height, height * rng.uniform(1, 1.1)])
    grip = handle(height * rng.uniform(0.25, 0.4), rng.uniform(0.1, 0.16), (waist - 0.05, 0, height / 2))
    nozzle = _leaning(
        lathe([0.25, 0.12], [0, rng.uniform(0.9, 1.6)]),
        rng.uniform(0.7, 1.3),
        (0, -waist, height * rng.uniform(0.4, 0.7)),
    )
    return [[body], [grip], [nozzle @ turns([0, 0, rng.uniform(0, np.pi)])]]


def _airplane(rng: Rng) -> Solids:
    radius, span, chord, at = (
        rng.uniform(0.06, 0.1),
        rng.uniform(0.5, 1.1),
        rng.uniform(0.15, 0.3),
        rng.uniform(-0.35, 0.15),
    )
    hull = _leaning(lathe([0, radius, radius, radius / 3], [-0.9, -0.7, 0.5, 1]), -np.pi / 2, (0, 0, 0))
    wings, engines, sweep, along = [], [], rng.uniform(0, 0.6), rng.uniform(0.3, 0.6)
    for side in (-1, 1):
        wing = box((span, chord, 0.02), (side * (radius + span / 2), at, 0))
        wings.append(wing + np.abs(wing[..., :1]) * [0, sweep, 0])
        x = radius + along * span
        engines.append(
            _leaning(lathe([0, 0.06, 0.06, 0], [0, 0, 0.25, 0.25]), np.pi / 2, (side * x, at + sweep * x, -0.08))
        )
    tail = [
        box((0.02, 0.15, rng.uniform(0.2, 0.4)), (0, 0.9, radius / 2)),
        box((rng.uniform(0.4, 0.7), 0.13, 0.02), (0, 1.05, 0)),
    ]
    return [[hull], wings, tail, engines * (rng.random() < 0.7)]


_CATEGORIES: dict[str, tuple[Callable[[Rng], Solids], str]] = {
    "airplane": (_airplane, "hull wing tail engine"),
    "chair": (_chair, "seat back leg arm"),
    "kettle": (_kettle, "body handle spout"),
    "lamp": (_lamp, "base stem shade"),
    "table": (_table, "top leg shelf"),
}
