"""The shape of each point's neighbourhood."""

import math
from typing import Generic, NamedTuple

from pyptk import _core
from pyptk.ops.arrays import Array, Result, at_least, run, shape_of


class LocalShape(NamedTuple, Generic[Array]):
    """normals: (..., N, D). spreads: (..., N, D), the deviation along each principal axis, largest first.

    counts: (..., N), the points in each neighbourhood.
    """

    normals: Array
    spreads: Array
    counts: Array


def local_shape(points: Array, k: int, radius: float = math.inf) -> LocalShape[Array]:
    """The principal axes of each point's k nearest points within `radius`, itself included.

    The normal is the unit axis of least spread, pointing up: its last coordinate is not negative.
    With fewer than D points, or only copies of one, it is straight up.
    """
    vectors = Result(shape_of(points)[-2:], floating=True)
    arguments = [at_least(1, "k", k), float(radius)]
    return LocalShape(*run(_core.local_shape, [points], arguments, vectors, vectors, Result(vectors.shape[:1])))


def estimate_normals(points: Array, k: int) -> Array:
    """(..., N, D): the normals of `local_shape`."""
    normals: Array = local_shape(points, k).normals
    return normals
