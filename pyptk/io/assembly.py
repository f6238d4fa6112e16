"""From a file's own records to one cloud, on all threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk.cloud import PointCloud
from pyptk.errors import DataError
from pyptk.ops.threads import thread_count

_ROWS_IN_CACHE = 1 << 17


def assembled(pieces: Iterable[Any], count: int, convert: Callable[[Any], dict[str, NDArray[Any]]]) -> PointCloud:
    """pieces: one or more, of `count` rows in all. convert: from a slice of one to its columns, with x, y and any z."""

    convert = np.errstate(invalid="ignore", over="ignore")(convert)  # Damaged numbers become NaN or infinite.

    @np.errstate(invalid="ignore")
    def fill(piece: Any, offset: int, first: int) -> None:
        for name, values in convert(piece[first : first + _ROWS_IN_CACHE]).items():
            targets[name][offset + first : offset + first + len(values)] = values

    done, targets = 0, dict[str, NDArray[Any]]()
    with ThreadPoolExecutor(thread_count()) as pool:
        for piece in pieces:
            if not targets:
                positions, fields = _room(count, convert(piece[:1]))
                targets = fields | dict(zip("xyz", positions.T, strict=False))
            each = pool.map if len(piece) > _ROWS_IN_CACHE else map
            list(each(partial(fill, piece, done), range(0, len(piece), _ROWS_IN_CACHE)))
            done += len(piece)
    return PointCloud(positions, fields)


def _room(count: int, like: dict[str, NDArray[Any]]) -> tuple[NDArray[np.float64], dict[str, NDArray[Any]]]:
    kinds = {name: values.dtype.newbyteorder("=") for name, values in like.items() if name not in ("x", "y", "z")}
    try:
        return np.empty((count, 2 + ("z" in like))), {name: np.empty(count, kind) for name, kind in kinds.items()}
    except (MemoryError, ValueError):
        raise DataError(f"It declares {count:,} points, which do not fit in memory. Is its header right?") from None
