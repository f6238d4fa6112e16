"""How long a file's units are."""

import logging
from collections.abc import Mapping
from typing import Literal

from pyptk.errors import DataError, listed
from pyptk.io import Frame

log = logging.getLogger(__name__)

Units = Literal["m", "cm", "mm", "ft", "us-ft"]
METRES: dict[str, float] = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us-ft": 1200 / 3937}


def doubt_of_metres(frames: Mapping[str, Frame], given: str | None, trained: str | None) -> str | None:
    """Why metres cannot be assumed for those of the named files that state no units, or None if they can.

    trained: the units that had to be given for the training data.
    """
    unknown = [name for name, frame in frames.items() if not (frame.metres or frame.degrees)]
    if given or not unknown:
        return None
    if other := next((name for name, frame in frames.items() if frame.metres and frame.metres != (1, 1)), None):
        return f"{other} is not in metres"
    if trained not in (None, "m"):
        return f"the training data was in {trained}"
    log.info("No units are stated in %s, so metres are assumed. --units says otherwise.", listed(unknown, 2))
    return None


def metres_per_unit(name: str, frame: Frame, given: str | None, doubt: str | None) -> tuple[float, float]:
    """Horizontal and vertical. `given` wins over the file's CRS; `doubt` is what `doubt_of_metres` returned."""
    if frame.degrees:
        raise DataError(f"{name}: its coordinates are degrees. Reproject it to a CRS in metres or feet.")
    if given:
        return METRES[given], METRES[given]
    if not frame.metres and doubt:
        raise DataError(f"{name}: it states no units, and {doubt}. Say which with --units.")
    return frame.metres or (1.0, 1.0)
