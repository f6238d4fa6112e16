"""Points on disk, found again by place."""

import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyptk import ops
from pyptk.io import atomic

_LONGEST_SPAN = 1 << 18
_CROWDED = 5000


class Span(NamedTuple):
    start: int
    stop: int
    own: bool


class Box(NamedTuple):
    """Cells from `low` up to but not including `high`, in x and y."""

    low: NDArray[np.int64]
    high: NDArray[np.int64]

    def grown(self, cells: int) -> "Box":
        return Box(self.low - cells, self.high + cells)

    def holds(self, cells: NDArray[Any]) -> NDArray[np.bool_]:
        x, y = cells[:, 0], cells[:, 1]
        inside: NDArray[np.bool_] = (x >= self.low[0]) & (x < self.high[0]) & (y >= self.low[1]) & (y < self.high[1])
        return inside


class Table:
    """An array in a temporary file, which the system deletes even if the process is killed."""

    def __init__(self, dtype: np.dtype[Any], folder: Path | None) -> None:
        self.dtype, self._folder = dtype, folder or tempfile.gettempdir()
        self._file: IO[bytes] = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115  # Closed by `close`.

    def write(self, start: int, rows: NDArray[Any]) -> None:
        with atomic.blaming(self._folder):
            self._file.seek(start * self.dtype.itemsize)
            self._file.write(np.ascontiguousarray(rows).view(np.uint8).data)
            self._file.flush()

    def read(self, start: int, stop: int) -> NDArray[Any]:
        self._file.seek(start * self.dtype.itemsize)
        return np.frombuffer(self._file.read((stop - start) * self.dtype.itemsize), self.dtype)

    def close(self) -> None:
        with suppress(OSError):  # It tries a failed write again.
            self._file.close()


class Spill:
    """Records with a field "xyz", appended a chunk at a time, each chunk sorted by its cells in x and y."""

    def __init__(self, dtype: np.dtype[Any], cell: float, folder: Path | None) -> None:
        self.table, self.cell, self.size = Table(dtype, folder), cell, 0
        self._parts = [np.empty((0, 4), np.int64)]  # Runs of records in one cell: its x and y, the start, the stop.

    def append(self, records: NDArray[Any]) -> tuple[int, int]:
        """Returns where they start and stop."""
        grid = ops.occupancy_grid(records["xyz"], self.cell, origin=(0, 0, 0))
        start, self.size = self.size, self.size + len(records)
        self.table.write(start, records.take(grid.order))
        bounds = start + grid.starts
        runs = np.column_stack([grid.cells, bounds[:-1], bounds[1:]])
        self._parts.append(runs)
        return start, self.size

    def spans(self, box: Box, halo: int, before: int) -> list[Span]:
        """The records of the box and of `halo` cells around it, in order and in few pieces.

        Own are those inside the box, among the first `before`.
        """
        runs = self._runs()[box.grown(halo).holds(self._runs())]
        starts: NDArray[np.int64] = runs[:, 2]
        stops: NDArray[np.int64] = runs[:, 3]
        own = box.holds(runs) & (starts < before)
        pieces = starts // _LONGEST_SPAN
        apart = (starts[1:] != stops[:-1]) | (own[1:] != own[:-1]) | (pieces[1:] > pieces[:-1])
        first, last = np.append(True, apart), np.append(apart, True)
        columns: list[list[Any]] = [starts[first].tolist(), stops[last].tolist(), own[first].tolist()]
        return [Span(*row) for row in zip(*columns, strict=True)]

    def boxes(self, before: int, most: int, halo: int, distinct: Callable[[list[Span]], int]) -> Iterator[Box]:
        """Cover the first `before` records with boxes that, with `halo` cells around them, hold at most `most`.

        distinct: how many of some records count. A single cell is never split, however full.
        """
        cells = self._cells(before, distinct)
        pending = [(cells[cells[:, 3] > 0], cells)]
        while pending:
            own, near = pending.pop()
            if not len(own):
                continue
            box = Box(own[:, :2].min(0), own[:, :2].max(0) + 1)
            near = near[box.grown(halo).holds(near)]
            axis, tiles = int(np.argmax(box.high - box.low)), math.ceil(near[:, 2].sum() / most)
            if tiles <= 1 or box.high[axis] - box.low[axis] == 1:
                yield box
                continue
            own = own[np.argsort(own[:, axis], kind="stable")]
            totals = np.cumsum(own[:, 2])
            # Halving alone could leave every tile just over half full, and so pay for more halos.
            place = np.searchsorted(totals, totals[-1] * (tiles // 2 / tiles))
            middle = own[place, axis]
            first = own[:, axis] < max(middle, box.low[axis] + 1)
            pending += [(own[~first], near), (own[first], near)]

    def _cells(self, before: int, distinct: Callable[[list[Span]], int]) -> NDArray[np.int64]:
        """For each occupied cell: its x and y, its count, and whether it has any of the first `before` records."""
        runs = self._runs()
        if not len(runs):
            return runs
        grid = ops.occupancy_grid(runs[:, :2].astype(np.float64), 1, origin=(0, 0, 0))
        lengths = (runs[:, 3] - runs[:, 2])[grid.order]
        counts = np.add.reduceat(lengths, grid.starts[:-1])
        # Near a terrestrial scanner, every chunk may bring the same voxels again.
        crowded = (counts > _CROWDED) & (np.diff(grid.starts) > 2)
        for cell in np.flatnonzero(crowded):
            low, high = grid.starts[cell], grid.starts[cell + 1]
            members = runs.take(grid.order[low:high], axis=0)
            counts[cell] = distinct([Span(start, stop, False) for start, stop in members[:, 2:].tolist()])
        firsts = grid.order.take(grid.starts[:-1])
        is_own = runs[firsts, 2] < before
        return np.column_stack([grid.cells, counts, is_own])

    def _runs(self) -> NDArray[np.int64]:
        if len(self._parts) > 1:
            self._parts = [np.concatenate(self._parts)]
        return self._parts[0]
