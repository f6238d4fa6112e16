import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]
_Indices = NDArray[np.int64]

KERNEL_SIZE: int

class Neighborhoods:
    def __init__(
        self, points: _Floats, queries: _Floats, indices: _Indices, counts: _Indices | None, normalize: bool
    ) -> None: ...

class Aggregation:
    def __init__(self, near: Neighborhoods, features: _Floats, mlp: _Floats) -> None: ...
    def forward(self, loop: object, first: int, aggregated: _Floats) -> None: ...
    def backward(
        self,
        loop: object,
        first: int,
        grad_aggregated: _Floats,
        aggregated: _Floats,
        workspace: _Floats,
        grad_mlp: _Floats,
        grad_features: _Floats | None,
    ) -> None: ...

class Spreading:
    def __init__(self, loop: object, near: Neighborhoods, mlp: _Floats, channels: int) -> None: ...
    def forward(self, loop: object, first: int, mixed: _Floats, result: _Floats) -> None: ...
    def backward(
        self, loop: object, first: int, mixed: _Floats, grad_result: _Floats, grad_mixed: _Floats, grad_mlp: _Floats
    ) -> None: ...
