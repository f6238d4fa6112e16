"""A synthetic dataset of furniture and tableware, in classes that resemble each other.

Every object has its own proportions, heading, lean and noise, a part cut away, and a few stray points.
"""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from ptk_datasets.solids import Triangles, as_mesh, box, handle, lathe
from pyptk import Dataset, Item, PointCloud
from pyptk.data.surface import sample_surface
from pyptk.errors import UsageError

Rng = np.random.Generator


def shapes(
    path: Path | None = None,
    *,
    train: PositiveInt = 200,
    test: NonNegativeInt = 40,
    points: PositiveInt = 1024,
    seed: NonNegativeInt = 0,
) -> Dataset:
    """train, test: objects per class. The two splits never share an object."""
    if path:
        raise UsageError(
            "shapes is made on the spot, and takes no --data. To use a folder, name it in place of shapes."
        )
    splits = {
        split: [
            Item(
                functools.partial(_make, label, (seed, part, kind, number), points), label, f"{split} {label} {number}"
            )
            for number in range(count)
            for kind, label in enumerate(_BUILDERS)
        ]
        for part, (split, count) in enumerate({"train": train, "test": test}.items())
    }
    return Dataset(splits=splits, classes=list(_BUILDERS), up="z")


def _make(label: str, seed: tuple[int, ...], count: int) -> PointCloud:
    rng = np.random.default_rng(seed)
    cut = int(count * rng.uniform(0, 0.25))
    points = sample_surface(as_mesh(_BUILDERS[label](rng)), count + cut, rng).positions
    points = points[np.sort(np.argsort(points @ rng.normal(size=3))[:count])]
    size = points.std(0).max()
    points += rng.normal(0, rng.uniform(0.005, 0.03) * size, points.shape)
    points[: count // 100] += rng.normal(0, 0.4 * size, (count // 100, 3))
    heading, lean = rng.uniform(0, 2 * np.pi), rng.normal(0, 0.06)
    for angle, axes in ((lean, [0, 2]), (heading, [0, 1])):
        points[:, axes] = points[:, axes] @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    # Rounded, so that processors whose sines differ in the last bit make the same data.
    return PointCloud(points.round(4))


def _on_legs(rng: Rng, width: float, depth: float, height: float) -> list[Triangles]:
    """A slab on four legs, on a pedestal or on two panels."""
    leg, style = rng.uniform(0.025, 0.06), rng.random()
    x, y = width / 2 - leg, depth / 2 - leg
    if style < 0.6:
        legs = [box((leg, leg, height), (a, b, 0)) for a in (-x, x) for b in (-y, y)]
    elif style < 0.8:
        legs = [lathe([0, 0.45 * depth, leg, leg], [0, 0, 0.04, height])]
    else:
        legs = [box((leg / 2, depth, height), (a, 0, 0)) for a in (-x, x)]
    return [*legs, box((width, depth, rng.uniform(0.02, 0.06)), (0, 0, height))]


def _seat(rng: Rng, width: float, back: float) -> list[Triangles]:
    depth, height = rng.uniform(0.38, 0.52), rng.uniform(0.38, 0.52)
    parts = _on_legs(rng, width, depth, height)
    if back:
        gap = back * rng.choice([0, 0.5])
        parts.append(box((width, 0.03, back - gap), (0, depth / 2, height + gap)))
        parts += [box((0.03, 0.03, back), (side * width / 2, depth / 2, height)) for side in (-1, 1)]
        if rng.random() < 0.3:
            parts += [box((0.04, depth, 0.03), (side * width / 2, 0, height + 0.2)) for side in (-1, 1)]
    return parts


def _vessel(rng: Rng, radii: list[float], height: float) -> Triangles:
    """Open at the top. The radii, from the bottom up, are varied and smoothed."""
    varied = np.array(radii) * rng.uniform(0.85, 1.15, len(radii))
    profile = np.interp(np.linspace(0, 1, 13), np.linspace(0, 1, len(radii)), varied)
    profile[1:-1] = (profile[:-2] + profile[1:-1] + profile[2:]) / 3
    return lathe([0, *profile], [0, *np.linspace(0, height, len(profile))])


def _mug(rng: Rng) -> list[Triangles]:
    height = rng.uniform(1.9, 3)
    grip = handle(height * rng.uniform(0.25, 0.36), rng.uniform(0.08, 0.14), (0.95, 0, height / 2))
    return [_vessel(rng, [rng.uniform(0.75, 1), 1], height), grip]


def _lamp(rng: Rng) -> list[Triangles]:
    stem, shade, foot = rng.uniform(1.2, 3.5), rng.uniform(0.8, 1.5), rng.uniform(0.4, 0.9)
    return [
        lathe([0, foot, rng.uniform(0.06, 0.3), 0.06], [0, 0, 0.15, stem + shade / 2]),
        lathe([1, rng.uniform(0.3, 1)], [stem, stem + shade]),
    ]


_BUILDERS: dict[str, Callable[[Rng], list[Triangles]]] = {
    "bench": lambda rng: _seat(rng, rng.uniform(0.8, 1.7), rng.uniform(0.25, 0.45)),
    "bottle": lambda rng: [_vessel(rng, [1, 1, 1, 1, rng.uniform(0.4, 1), 0.35, 0.35], rng.uniform(4.5, 8))],
    "bowl": lambda rng: [_vessel(rng, [0.45, 0.85, 1], rng.uniform(0.6, 1.4))],
    "chair": lambda rng: _seat(rng, rng.uniform(0.38, 0.7), rng.uniform(0.25, 0.6)),
    "cup": lambda rng: [_vessel(rng, [rng.uniform(0.6, 1), 1], rng.uniform(1.5, 3))],
    "lamp": _lamp,
    "mug": _mug,
    "stool": lambda rng: _on_legs(rng, rng.uniform(0.3, 0.5), rng.uniform(0.3, 0.45), rng.uniform(0.42, 0.8)),
    "table": lambda rng: _on_legs(rng, rng.uniform(0.8, 1.8), rng.uniform(0.6, 1), rng.uniform(0.45, 0.8)),
    "vase": lambda rng: [_vessel(rng, [0.55, 1, 1, 0.7, 0.45, rng.uniform(0.4, 0.8)], rng.uniform(2.5, 5))],
}
