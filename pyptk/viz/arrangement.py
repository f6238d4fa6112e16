"""Where several clouds stand in one view."""

import logging
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyptk.data.thinning import bulk

log = logging.getLogger(__name__)

_GAP = 1.15
_EMPTIEST = 30
"""The area that the clouds span, over their own."""


def arranged(clouds: Sequence[NDArray[np.float64]], apart: bool | None) -> NDArray[np.float32]:
    """(all points, D) around the origin. apart: in a grid; by default if they would hide each other, or be specks."""
    dim = max(cloud.shape[1] for cloud in clouds)
    clouds = [np.pad(cloud, ((0, 0), (0, 1))) if cloud.shape[1] < dim else cloud for cloud in clouds]
    lows, highs = np.array([bulk(cloud) for cloud in clouds]).swapaxes(0, 1)
    middles, widths = (lows + highs) / 2, (highs - lows)[:, :2].max(1)
    if apart is None and len(clouds) > 1:
        span = (highs.max(0) - lows.min(0))[:2].max()
        stacked = np.ptp(middles[:, :2], axis=0).max() <= widths.max() / 4
        if apart := bool(stacked or span**2 > _EMPTIEST * len(clouds) * (widths**2).sum()):
            log.info("The files are set side by side. --together leaves each in its place.")
    origins = np.tile(np.median(middles, axis=0), (len(clouds), 1))
    if apart:
        rows, columns = np.divmod(np.arange(len(clouds)), math.ceil(math.sqrt(len(clouds))))
        origins = np.column_stack(
            [middles[:, :2] + np.column_stack([-columns, rows]) * _GAP * widths.max(), lows[:, 2:]]
        )
    return np.concatenate([cloud - origin for cloud, origin in zip(clouds, origins, strict=True)], dtype=np.float32)
