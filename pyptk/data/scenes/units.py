"""How long a file's units are."""

import logging
from collections.abc import Mapping
from typing import NamedTuple

from pyptk.data.units import METRES
from pyptk.errors import DataError, listed
from pyptk.io import Frame

log = logging.getLogger(__name__)


class Scale(NamedTuple):
    """Metres in one horizontal and one vertical unit. assumed: whether nothing said so."""

    across: float
    up: float
    assumed: bool = False


def scales_of(frames: Mapping[str, Frame], given: str | None, trained: str | None) -> dict[str, Scale | DataError]:
    """For the files of one call, by name. trained: the units that had to be given for the training data.

    `given` is for the files that state no units. If all do, it can only mean that they are wrong, and so it wins.
    """
    unknown = [name for name, frame in frames.items() if not (frame.metres or frame.degrees)]
    doubts = [f"{name} is not in metres" for name, frame in frames.items() if frame.metres not in (None, (1, 1))]
    doubts += [f"the training data was in {trained}"] if trained not in (None, "m") else []
    if unknown and not (given or doubts):
        log.info("No units are stated in %s, so metres are assumed. --units says otherwise.", listed(unknown, 2))

    def scale(name: str, frame: Frame) -> Scale | DataError:
        if frame.degrees:
            return DataError(f"{name}: its coordinates are degrees. Reproject it to a CRS in metres or feet.")
        if frame.metres and (unknown or not given):
            return Scale(*frame.metres)
        if given:
            if frame.metres and any(abs(stated / METRES[given] - 1) > 1e-3 for stated in frame.metres):
                log.warning("%s is read in %s, although its CRS has other units.", name, given)
            return Scale(METRES[given], METRES[given])
        if doubts:
            return DataError(f"{name}: it states no units, and {doubts[0]}. Say which with --units.")
        return Scale(1.0, 1.0, assumed=True)

    return {name: scale(name, frame) for name, frame in frames.items()}
