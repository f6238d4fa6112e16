from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]
_Indices = NDArray[np.int64]

WIDTH_STEP: int

class Groups:
    def __init__(self, points: _Floats, queries: _Floats, indices: _Indices, counts: _Indices | None) -> None: ...
    @property
    def edges(self) -> int: ...
    @property
    def rows(self) -> int: ...
    def tally(self, loop: object, by_point: _Floats | None) -> NDArray[np.float64]: ...
    def multiply(
        self, loop: object, values: _Floats | None, affine: _Floats, weight: _Floats, z: _Floats
    ) -> _Floats: ...
    def multiply_backward(
        self,
        loop: object,
        values: _Floats | None,
        affine: _Floats,
        weight: _Floats,
        z: _Floats,
        grad_z: _Floats,
        grad_sums: _Floats,
        grad_values: _Floats | None,
    ) -> tuple[_Floats, _Floats]: ...
    def pool(
        self,
        loop: object,
        values: _Floats | None,
        affine: _Floats,
        hidden: Sequence[tuple[_Floats, _Floats]],
        weight: _Floats,
        largest: _Floats,
        slots: _Floats | None,
    ) -> _Floats | None: ...
    def pool_backward(
        self,
        loop: object,
        values: _Floats | None,
        affine: _Floats,
        weight: _Floats,
        slots: _Floats,
        grad_largest: _Floats,
        slope: _Floats,
        level: _Floats,
        grad_values: _Floats | None,
    ) -> tuple[_Floats, _Floats]: ...
