"""What scoring sets aside for pictures."""

import bisect
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Example(NamedTuple):
    """An object with the model's answer. points: (N, D), z up. shades: (N,). features: (C,)."""

    name: str
    points: NDArray[Any]
    shades: NDArray[Any] | None
    truth: str
    label: str
    confidence: float
    features: NDArray[np.float32] | None = None


class Comparison(NamedTuple):
    """points: (N, D), z up. truth, predicted: (N,) class indices, the truth being -1 where it is not scored."""

    name: str
    points: NDArray[Any]
    truth: NDArray[Any]
    predicted: NDArray[Any]


Shown = Example | Comparison


class Gallery:
    """A random choice of what was scored, and the worst of it, `size` of each. asprs: the codes are those of LAS."""

    def __init__(self, size: int) -> None:
        self.asprs, self._size, self._random = False, size, random.Random(0)
        self._typical: list[tuple[float, Shown]] = []
        self._worst: list[tuple[float, Shown]] = []

    @property
    def typical(self) -> list[Shown]:
        return [shown for _, shown in self._typical]

    @property
    def worst(self) -> list[Shown]:
        return [shown for _, shown in self._worst]

    def offer(self, make: Callable[[], Shown], error: float, *, typical: bool = True) -> None:
        """`make` is called only for what gets in. An error of 0 is never among the worst."""
        for kept, rank in ((self._typical, -self._random.random() * typical), (self._worst, -error)):
            if rank < (kept[-1][0] if len(kept) == self._size else 0):
                bisect.insort(kept, (rank, make()), key=lambda entry: entry[0])
                del kept[self._size :]


def wrong_share(truth: NDArray[Any], predicted: NDArray[Any]) -> float:
    return float(((truth != predicted) & (truth >= 0)).sum() / max((truth >= 0).sum(), 1))
