"""An oblique view."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TURN = math.radians(30)


def projected(positions: NDArray[Any], tilt: float) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.int64]]:
    """For points (N, 3) seen from `tilt` above the horizon: across, upward, and the order from far to near."""
    x, y, z = (positions - positions.mean(0)).T
    across, away = x * math.cos(_TURN) - y * math.sin(_TURN), x * math.sin(_TURN) + y * math.cos(_TURN)
    upward, depth = z * math.cos(tilt) + away * math.sin(tilt), away * math.cos(tilt) - z * math.sin(tilt)
    return across, upward, np.argsort(-depth)
