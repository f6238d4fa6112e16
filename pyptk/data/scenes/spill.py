"""Points on disk, found again by place."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyptk import ops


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
        self.dtype = dtype
        self._file: IO[bytes] = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115  # Closed by `close`.

    def write(self, start: int, rows: NDArray[Any]) -> None:
        self._file.seek(start * self.dtype.itemsize)
        self._file.write(rows.tobytes())

    def read(self, start: int, stop: int) -> NDArray[Any]:
        self._file.seek(start * self.dtype.itemsize)
        return np.frombuffer(self._file.read((stop - start) * self.dtype.itemsize), self.dtype)

    def close(self) -> None:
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
        self._parts.append(np.column_stack([grid.cells, start + grid.starts[:-1], start + grid.starts[1:]]))
        return start, self.size

    def spans(self, box: Box) -> list[tuple[int, int]]:
        """Where the box's records start and stop, in as few pieces as can be."""
        starts, stops = self._runs()[box.holds(self._runs()), 2:].T
        apart = starts[1:] != stops[:-1]
        return list(zip([*starts[:1], *starts[1:][apart]], [*stops[:-1][apart], *stops[-1:]], strict=True))

    def boxes(self, before: int, most: int, halo: int) -> Iterator[Box]:
        """Cover the first `before` records with boxes that, with `halo` cells around them, hold at most `most`.

        A single cell is never split, however full.
        """
        pending = [(self._runs()[self._runs()[:, 2] < before], self._runs())]
        while pending:
            own, near = pending.pop()
            if not len(own):
                continue
            box = Box(own[:, :2].min(0), own[:, :2].max(0) + 1)
            near = near[box.grown(halo).holds(near)]
            axis = int(np.argmax(box.high - box.low))
            if (near[:, 3] - near[:, 2]).sum() <= most or box.high[axis] - box.low[axis] == 1:
                yield box
                continue
            own = own[np.argsort(own[:, axis], kind="stable")]
            totals = np.cumsum(own[:, 3] - own[:, 2])
            # Halving alone could leave every tile just over half full, and so pay for more halos.
            tiles = int(np.ceil((near[:, 3] - near[:, 2]).sum() / most))
            middle = own[np.searchsorted(totals, totals[-1] * (max(tiles // 2, 1) / max(tiles, 2))), axis]
            first = own[:, axis] < max(middle, box.low[axis] + 1)
            pending += [(own[~first], near), (own[first], near)]

    def _runs(self) -> NDArray[np.int64]:
        if len(self._parts) > 1:
            self._parts = [np.concatenate(self._parts)]
        return self._parts[0]
