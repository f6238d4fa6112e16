"""A pinhole depth camera at the origin: x is right, y is down and z is forward."""

from typing import Any, Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyptk import _core
from pyptk.errors import UsageError
from pyptk.ops.arrays import Array, at_least, on_host, one_cloud, run


class Intrinsics(NamedTuple):
    """In pixels. The pixel in column u and row v looks along ((u - cx) / fx, (v - cy) / fy, 1)."""

    fx: float
    fy: float
    cx: float
    cy: float

    def points(self, columns: NDArray[Any], rows: NDArray[Any], depth: NDArray[Any]) -> NDArray[Any]:
        """(..., 3): what those pixels see at that z. The three arrays broadcast to the last."""
        return np.stack([(columns - self.cx) / self.fx * depth, (rows - self.cy) / self.fy * depth, depth], axis=-1)


class DepthImage(NamedTuple, Generic[Array]):
    """Each (height, width), and 0 where nothing is seen. depth: z. facing: the cosine between ray and normal."""

    depth: Array
    facing: Array


def render_depth(vertices: Array, faces: Array, intrinsics: Intrinsics, width: int, height: int) -> DepthImage[Array]:
    """What each pixel's ray meets first of a mesh: vertices (N, 3), faces (F, 3). Triangles have two sides."""
    corners = on_host(faces)
    if corners.dtype != np.int32 and not np.array_equal(corners, corners := corners.astype(np.int32)):
        raise UsageError("faces must be indices of vertices.")
    arguments = [corners, *intrinsics, at_least(1, "width", width), at_least(1, "height", height)]
    return DepthImage(*run(_core.render_depth, [one_cloud(vertices)], arguments))
