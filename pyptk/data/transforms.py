"""Frames and augmentation. Inside pyptk, z is up."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyptk.contracts.dataset import Axis

Rotation = Literal["none", "quarter", "up", "any"]

# Cyclic, so that handedness is kept.
Z_UP_ORDER: dict[Axis, list[int]] = {"x": [1, 2, 0], "y": [2, 0, 1], "z": [0, 1, 2]}
_LUMA = np.array([0.299, 0.587, 0.114])


def upright(up: Axis, trained_up: Axis) -> tuple[list[int], list[int]]:
    """The order and signs of axes that stand an object up, heading as it would have in the training data.

    Programs go between y up and z up by a turn about x, which the cyclic order alone would miss by a quarter turn.
    """
    turned = {("z", "y"): ([1, 0, 2], [-1, 1, 1]), ("y", "z"): ([0, 2, 1], [1, -1, 1])}
    return turned.get((up, trained_up), (Z_UP_ORDER[up], [1, 1, 1]))


def random_linear_map(
    rng: np.random.Generator, dim: int, *, stretch: float, mirror: bool, rotate: Rotation
) -> NDArray[np.float32]:
    """A (dim, dim) matrix to multiply rows of points by: a stretch per axis, a mirror in x, and then a turn."""
    scales = (1 + stretch) ** rng.uniform(-1, 1, dim)
    if mirror and rng.random() < 0.5:
        scales[0] *= -1
    turn = np.eye(dim)
    if rotate == "any":
        # Gram-Schmidt on Gaussian columns is uniform over rotations and reflections.
        basis, triangle = np.linalg.qr(rng.normal(size=(dim, dim)))
        turn = basis * np.sign(np.diag(triangle))
        turn[0] *= np.sign(np.linalg.det(turn))
    elif rotate != "none":
        angle = rng.integers(4) * np.pi / 2 if rotate == "quarter" else rng.uniform(0, 2 * np.pi)
        turn[:2, :2] = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    return np.asarray(scales[:, None] * turn, np.float32)


def turns(angles: ArrayLike) -> NDArray[np.float64]:
    """The (3, 3) matrix that turns a column vector about z, then y, then x, by angles given for x, y and z."""
    (cx, cy, cz), (sx, sy, sz) = np.cos(np.asarray(angles)), np.sin(np.asarray(angles))
    about_x = np.array([[1, 0, 0], [0, cx, -sx], [0, sx, cx]])
    return np.asarray(about_x @ [[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]] @ [[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]])


def facing(direction: NDArray[Any], up: ArrayLike = (0, -1, 0)) -> NDArray[np.float32]:
    """A rotation (3, 3) to multiply rows of points by, that makes `direction` z, and `up` as near to -y as can be."""
    forward = direction / np.linalg.norm(direction)
    # Any other will do where `up` is along the direction.
    rights = np.cross(forward, np.array([up, (0, -1, 0), (0, 0, 1)]))
    lengths = np.linalg.norm(rights, axis=1)
    right = (rights / np.maximum(lengths, 1e-9)[:, None])[np.argmax(lengths > 0.1)]
    return np.stack([right, np.cross(forward, right), forward], axis=1, dtype=np.float32)


def spread(points: NDArray[Any]) -> float:
    """The RMS distance of points (N, D) from their mean."""
    centred = points - np.einsum("nd->d", points) / len(points)
    return float(np.sqrt(np.einsum("nd,nd->", centred, centred) / len(points)))


def unoccluded(view: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.bool_]:
    """Which points (N, 3) of a view along z are still seen past something in front, that hides up to half."""
    angle = rng.uniform(0, 2 * np.pi)
    along, across = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) @ view[:, :2].T
    # The thing is a bar of any width, that reaches in from one side.
    middle, width = rng.choice(across), np.ptp(across) * rng.uniform(0.3, 1.5)
    reach = np.where(np.abs(across - middle) <= width / 2, along, np.inf)
    hidden = int(len(view) * rng.uniform(0.05, 0.5))
    return np.asarray(reach >= np.partition(reach, hidden)[hidden])


def mapped_normals(normals: NDArray[np.float32], matrix: NDArray[np.float32]) -> NDArray[np.float32]:
    """The unit normals (N, 3) of a surface whose points were multiplied by `matrix`."""
    turned = normals @ np.linalg.inv(matrix).T
    lengths = np.linalg.norm(turned, axis=1, keepdims=True)
    return np.asarray(turned / np.where(lengths > 0, lengths, 1), np.float32)


def jittered_colors(colors: NDArray[np.float32], amount: float, rng: np.random.Generator) -> NDArray[np.float32]:
    """Colours (N, 3) in 0..1, with brightness, contrast and saturation each scaled by up to 1 +- `amount`."""
    brightness, contrast, saturation = rng.uniform(1 - amount, 1 + amount, 3)
    colors = np.clip(colors * brightness, 0, 1)
    colors = np.clip(contrast * colors + (1 - contrast) * np.nanmean(colors @ _LUMA), 0, 1)
    return np.asarray(np.clip(saturation * colors + (1 - saturation) * (colors @ _LUMA)[:, None], 0, 1), np.float32)


def into_unit_ball(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """Points (N, D) centred on their mean, with the farthest at distance 1."""
    centred = points - np.einsum("nd->d", points) / np.float32(len(points))
    return np.asarray(centred / (np.sqrt(np.einsum("nd,nd->n", centred, centred).max()) or 1), np.float32)
