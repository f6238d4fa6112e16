"""Objects' real sizes. A spread is an RMS radius."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyptk.contracts.card import Description, Feature
from pyptk.contracts.dataset import Item
from pyptk.data.objects import Pool
from pyptk.data.units import METRES
from pyptk.errors import DataError, raise_together
from pyptk.tasks.objects.settings import SIZE_FEATURE

_EVIDENTLY_OTHER_UNITS = 20
"""Times larger than every trained object, or smaller."""
_LEAST_SCALE = 0.2


class Sizes(NamedTuple):
    """The units of clouds, and of meshes that are rendered. spreads: (objects, 2) in metres, or (0, 2) if unknown."""

    units: str | None
    mesh_units: str | None
    spreads: NDArray[np.float64]

    @classmethod
    def of(cls, pools: Sequence[Pool], stated: str | None, given: str | None, base: Description | None) -> "Sizes":
        """stated: by the dataset. given: by the user. Beside meshes, clouds are a camera's, and so in metres."""
        rendered, viewing = any(pool.subject for pool in pools), base and base.samples.get("partial")
        mesh_units = (stated or given or (base.mesh_units if base else None)) if rendered else None
        units = stated or ("m" if mesh_units else given or (base.units if base and viewing and not rendered else None))
        if not units:
            return cls(None, None, np.empty((0, 2)))
        metres = [METRES[mesh_units if mesh_units and pool.subject else units] for pool in pools]
        return cls(units, mesh_units, np.array([pool.spreads for pool in pools]) * np.array(metres)[:, None])

    def feature(self) -> Feature:
        logarithms = np.log(self.spreads[self.spreads > 0])
        if not len(logarithms):
            raise DataError("Every object is a single point, so none has a size.")
        mean, scale = _rounded(logarithms.mean()), _rounded(logarithms.std())
        return Feature(name=SIZE_FEATURE, mean=mean, scale=max(scale, _LEAST_SCALE))

    def range(self, base: Description | None) -> tuple[float, float] | None:
        if not self.units:
            return None
        every = [*self.spreads.ravel(), *((base and base.spreads) or ())]
        return _rounded(min(every)), _rounded(max(every))

    def check_clouds_beside_meshes(self, objects: Sequence[tuple[Item, Pool]]) -> None:
        if not (self.units and self.mesh_units):
            return
        meshes = np.array([pool.spreads for _, pool in objects if pool.subject]) * METRES[self.mesh_units]
        hint = ", which is for the meshes: clouds beside them are taken in metres"
        clouds = ((item, pool.spreads[1] * METRES[self.units]) for item, pool in objects if not pool.subject)
        raise_together(
            [error for cloud in clouds if (error := wrong_units(*cloud, (meshes.min(), meshes.max()), hint))]
        )


def wrong_units(item: Item, spread: float, trained: tuple[float, float] | None, also: str = "") -> DataError | None:
    """For an object whose spread in metres is that, as its units were given or assumed."""
    low, high = trained or (0, math.inf)
    if low / _EVIDENTLY_OTHER_UNITS <= spread <= high * _EVIDENTLY_OTHER_UNITS:
        return None
    factor = f"{spread / high:,.0f} times larger" if spread > high else "far smaller"
    return DataError(f"{item}: it comes out {factor} than any trained object. Check --units{also}.")


def _rounded(value: float) -> float:
    """So that a resumed run on another processor finds the same."""
    return float(f"{value:.3g}")
