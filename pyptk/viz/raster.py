"""Drawing points with no display: discs in a depth buffer, with eye-dome lighting (Boucheny 2009)."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pyptk.data import transforms
from pyptk.data.thinning import bulk, spacing

TURN, TILT = math.radians(30), math.radians(36)
"""The camera stands that far round from the south, and above the horizon."""

_MARGIN = 0.03
_RADIUS_IN_SPACINGS = 0.72
_WIDEST_RADIUS = 0.016
"""Of the picture's longer side."""
_DEPTH_STEPS = 16
"""For each pixel's width."""
_EMPTY = np.iinfo(np.int64).max
_DARKEST = 0.42


class Projection:
    """Which of points (N, D) each pixel shows, in a picture of at most that size. A 2D cloud is seen from above.

    fine: the pixels that are averaged into one, along each side.
    """

    def __init__(self, points: NDArray[Any], width: int, height: int, *, fine: int = 1) -> None:
        self._fine, width, height = fine, width * fine, height * fine
        seen = _from_the_camera(points)
        low, high = bulk(seen)
        extent = (high - low)[:2]
        scale = (1 - 2 * _MARGIN) / (max(extent[0] / width, extent[1] / height) or 1)
        margin = _MARGIN * min(width, height)
        width, height = (math.ceil((side * scale + 2 * margin) / fine) * fine for side in extent)
        pixels = (seen - (low + high) / 2) * scale + (width / 2, height / 2, 0)
        widest = _WIDEST_RADIUS * max(width, height) * (1 + (points.shape[1] == 2))
        radius = max(min(_RADIUS_IN_SPACINGS * spacing(seen) * scale or widest, widest), 0.75 * fine)
        nearest = _nearest(pixels, radius, width, height)
        self._filled = nearest != _EMPTY
        self._rows = nearest[self._filled] & 0xFFFFFFFF
        depth = np.where(self._filled, (nearest >> 32) / _DEPTH_STEPS, np.nan).astype(np.float32)
        self._light = _lighting(depth, radius)[self._filled, None]

    def painted(self, colors: NDArray[np.uint8]) -> Image.Image:
        """On white. colors: (N, 3)."""
        canvas = np.full((*self._filled.shape, 3), 255, np.uint8)
        canvas[self._filled] = colors.take(self._rows, axis=0) * self._light
        return Image.fromarray(canvas).reduce(self._fine)


def _from_the_camera(points: NDArray[Any]) -> NDArray[np.float64]:
    """(N, 3): right, down and away."""
    centred = points - np.median(points[:: len(points) // 1000 + 1], axis=0).astype(np.float64)
    if points.shape[1] == 2:
        return np.column_stack([centred * (1, -1), np.zeros(len(points))])
    return np.asarray(centred @ transforms.turns([math.pi / 2 + TILT, 0, TURN]).T)


def _nearest(pixels: NDArray[np.float64], radius: float, width: int, height: int) -> NDArray[np.int64]:
    """(height, width): the nearest disc's depth in the high half, and its point in the low half."""
    pad = math.ceil(radius)
    x, y, depth = pixels.T
    rows = np.flatnonzero((x >= 0) & (x < width) & (y >= 0) & (y < height))
    stride = width + 2 * pad
    places = (y[rows].astype(np.intp) + pad) * stride + x[rows].astype(np.intp) + pad
    keys = (depth[rows] * _DEPTH_STEPS).clip(-(2**30), 2**30).astype(np.int64) << 32 | rows
    buffer = np.full((height + 2 * pad) * stride, _EMPTY)
    np.minimum.at(buffer, places, keys)
    places = np.flatnonzero(buffer != _EMPTY)
    keys = buffer[places]
    for down, right in itertools.product(range(-pad, pad + 1), repeat=2):
        if 0 < (distance := math.hypot(down, right)) <= radius:
            # Each disc is a little domed, so that neighbours share the pixels between them.
            sunk = int(_DEPTH_STEPS * distance**2 / radius / 2) << 32
            np.minimum.at(buffer, places + (down * stride + right), keys + sunk)
    return buffer.reshape(-1, stride)[pad:-pad, pad:-pad]


def _lighting(depth: NDArray[np.float32], radius: float) -> NDArray[np.float32]:
    """A pixel is darker the more that those around it stand before it. A level plane hides nothing."""
    shadow = np.zeros_like(depth)
    reaches = [max(round(radius * times), least) for times, least in ((1.2, 2), (4, 7))]
    for reach in reaches:
        around = np.pad(depth, reach, constant_values=np.nan)
        for down, right in ((0, -reach), (0, reach), (-reach, 0), (reach, 0)):
            other = around[reach + down :, reach + right :][: len(depth), : depth.shape[1]]
            before = (depth - other - down / math.tan(TILT) * bool(np.nanmax(depth) > radius)) / reach
            shadow += np.fmin(np.fmax(before - 0.5, 0), 4)
    return np.asarray(_DARKEST + (1 - _DARKEST) * np.exp(shadow / (-2.5 * len(reaches))))
