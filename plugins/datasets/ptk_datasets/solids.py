"""Building blocks for procedural meshes. Each is (F, 3, 3): the corners of its triangles, with z up."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyptk import Mesh

Triangles = NDArray[np.float64]


def lathe(radii: ArrayLike, heights: ArrayLike, sides: int = 16) -> Triangles:
    """A profile turned about the z axis."""
    angles = np.linspace(0, 2 * np.pi, sides + 1) + np.pi / sides
    ring = np.asarray(radii, np.float64)[:, None]
    grid = np.stack(np.broadcast_arrays(ring * np.cos(angles), ring * np.sin(angles), np.asarray(heights)[:, None]), -1)
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.concatenate([np.stack([a, b, c], -2), np.stack([a, c, d], -2)]).reshape(-1, 3, 3)


_CUBE = lathe([0, 0.5**0.5, 0.5**0.5, 0], [0, 0, 1, 1], sides=4)


def box(size: Sequence[float], base: Sequence[float]) -> Triangles:
    """`base` is the middle of its underside."""
    return np.asarray(_CUBE * size + base)


def handle(radius: float, thickness: float, middle: Sequence[float]) -> Triangles:
    """The half of an upright ring that lies towards +x of its middle."""
    around = np.linspace(0, 2 * np.pi, 7)
    ring = lathe(radius + thickness * np.cos(around), thickness * np.sin(around))[..., [0, 2, 1]]
    return np.asarray(ring[ring[..., 0].mean(1) > 0] + np.asarray(middle))


def as_mesh(parts: Sequence[Triangles]) -> Mesh:
    corners = np.concatenate(parts).reshape(-1, 3)
    return Mesh(corners, faces=np.arange(len(corners)).reshape(-1, 3))
