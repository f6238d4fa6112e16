"""A synthetic dataset of meshes in metres: boxes, and round things such as cans, cups, bowls and bottles."""

import functools
from pathlib import Path

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from ptk_datasets.solids import Triangles, as_mesh, box, handle, lathe
from pyptk import Dataset, Item, Mesh
from pyptk.errors import UsageError

Rng = np.random.Generator

_SIDES = 32
_WIDTHS = np.log([0.07, 0.36])


def household(
    path: Path | None = None, *, train: PositiveInt = 200, test: NonNegativeInt = 25, seed: NonNegativeInt = 0
) -> Dataset:
    """train, test: meshes per class. The two splits never share a mesh."""
    if path:
        raise UsageError("household is made on the spot, and takes no --data. To use a folder, name it in its place.")
    splits = {
        split: [
            Item(functools.partial(_make, label, (seed, part, kind, number)), label, f"{split} {label} {number}")
            for number in range(count)
            for kind, label in enumerate(("box", "round"))
        ]
        for part, (split, count) in enumerate({"train": train, "test": test}.items())
    }
    return Dataset(splits=splits, classes=["box", "round"], up="z", units="m")


def _make(label: str, seed: tuple[int, ...]) -> Mesh:
    rng = np.random.default_rng(seed)
    mesh = as_mesh(_box(rng) if label == "box" else (_can, _cup, _bowl, _bottle)[seed[-1] % 4](rng))
    positions = mesh.positions * np.exp(rng.uniform(*_WIDTHS)) / np.ptp(mesh.positions, axis=0).max()
    # Rounded, so that processors whose sines differ in the last bit make the same data.
    return Mesh(positions.round(6), faces=mesh.faces)


def _box(rng: Rng) -> list[Triangles]:
    """From a cube to a flat carton or a long one, some with a lid."""
    width, depth, height = rng.permutation([1, rng.uniform(0.25, 1), np.exp(rng.uniform(np.log(0.08), 0))])
    parts = [box((width, depth, height), (0, 0, 0))]
    if rng.random() < 0.2:
        lid = height * rng.uniform(0.1, 0.3)
        parts.append(box((width + 0.02, depth + 0.02, lid), (0, 0, height - lid + 0.01)))
    return parts


def _can(rng: Rng) -> list[Triangles]:
    """From a flat tin to a tube, with a bevel, and some with a sunken or domed lid."""
    height, bevel = np.exp(rng.uniform(np.log(0.5), np.log(7))), rng.uniform(0, 0.15)
    lid = height + rng.choice([0, rng.uniform(-0.15, 0.15)])
    return [lathe([0, 1 - bevel, 1, 1, 1 - bevel, 0.8, 0], [0, 0, bevel, height - bevel, height, lid, lid], _SIDES)]


def _cup(rng: Rng) -> list[Triangles]:
    """From a low tub to a tall beaker, some with a handle or a lip."""
    height, foot, lip = np.exp(rng.uniform(np.log(0.8), np.log(3.5))), rng.uniform(0.65, 1), rng.choice([1, 1, 1.1])
    parts = [lathe([0, 0.9 * foot, foot, 1, lip], [0, 0, 0.1, height, height], _SIDES)]
    if height > 1.5 and rng.random() < 0.6:
        parts.append(handle(height * rng.uniform(0.22, 0.34), rng.uniform(0.08, 0.14), ((foot + 1) / 2, 0, height / 2)))
    return parts


def _bowl(rng: Rng) -> list[Triangles]:
    height, foot, rise = rng.uniform(0.4, 1.2), rng.uniform(0.25, 0.7), np.linspace(0, 1, 9) ** 1.5
    return [lathe([0, *(foot + (1 - foot) * rise ** rng.uniform(0.35, 1))], [0, *(height * rise)], _SIDES)]


def _bottle(rng: Rng) -> list[Triangles]:
    height, neck, shoulder = rng.uniform(3.5, 8), rng.uniform(0.3, 0.7), rng.uniform(0.5, 0.8)
    along = np.linspace(0, 1, 6)
    radii = neck + (1 - neck) * (1 + np.cos(np.pi * along)) / 2
    heights = height * (shoulder + along * (1 - shoulder) * rng.uniform(0.4, 0.9))
    return [lathe([0, 0.9, 1, *radii, neck, 0], [0, 0, 0.15, *heights, height, height], _SIDES)]
