"""A run of like records inside a file, in binary or as text: the body of a PLY or PCD file."""

import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import recfunctions
from numpy.typing import NDArray

from pyptk.cloud import PointCloud
from pyptk.errors import DataError
from pyptk.io import edits
from pyptk.io.rows import text_table

_LONGEST_HEADER = 1 << 20
_ODD_BLANKS = bytes.maketrans(b"\x1c\x1d\x1e\x1f\x85\xa0", b"??????")
"""NumPy would split at these, and the writer would not."""
_WORTH_PYARROW = 20_000
"""Lines. Fewer would not make up for importing it."""


@dataclass(frozen=True)
class Records:
    """first_line: the number of the first record's line if they are text, and otherwise None."""

    dtype: np.dtype[Any]
    count: int
    first_line: int | None

    def pieces(self, file: BinaryIO) -> Iterator[tuple[NDArray[Any], list[bytes]]]:
        """From the file's position on: structured arrays, each with its lines if it was text."""
        step = edits.CHUNK_POINTS if self.first_line is None else edits.CHUNK_POINTS // 4
        step = min(step, max((1 << 28) // self.dtype.itemsize, 1))
        for first in range(0, max(self.count, 1), step):
            size = min(step, self.count - first)
            if self.first_line is None:
                data = np.empty(size * self.dtype.itemsize, np.uint8)
                self._check_count(first + file.readinto(data) // self.dtype.itemsize, first + size)  # type: ignore[attr-defined]
                yield data.view(self.dtype), []
            else:
                lines = filled_lines(file, size)
                self._check_count(first + len(lines), first + size)
                yield self._parsed(lines, self.first_line + first), lines

    def copy(
        self,
        source: BinaryIO,
        target: BinaryIO,
        change: edits.StructuredEdit,
        as_cloud: Callable[[NDArray[Any]], PointCloud],
        new_values: edits.NewValues,
    ) -> None:
        starts = dict(zip(self.dtype.names or (), self._starts(), strict=False))
        columns = {name: starts.get(heading) for name, heading in change.headings.items()}
        for records, lines in self.pieces(source):
            values = new_values(as_cloud(records))
            if self.first_line is None:
                target.write(change.apply(records, values).tobytes())
                continue
            text = b"".join(lines)
            if change.added and _count_words(text) != len(lines) * sum(self._widths()):
                raise DataError("Its rows have more values than its header declares, so no field can be added.")
            target.write(edits.edited_rows(text, " ", columns, values))

    def _widths(self) -> list[int]:
        return [int(np.prod(self.dtype[name].shape)) for name in self.dtype.names or ()]

    def _starts(self) -> Iterator[int]:
        return itertools.accumulate(self._widths(), initial=0)

    def _parsed(self, lines: list[bytes], first_line: int) -> NDArray[Any]:
        """Floats stay float64, whatever their declared size: the text may hold more digits."""
        kinds = [(name, self.dtype[name]) for name in self.dtype.names or ()]
        wide = np.dtype([(name, "f8" if kind.base.kind == "f" else kind.base, kind.shape) for name, kind in kinds])
        if not lines:
            return np.empty(0, wide)
        width, numbers = sum(self._widths()), range(first_line, first_line + len(lines))
        table = _regular_table(lines, width) if len(lines) >= _WORTH_PYARROW else None
        if table is None:
            decoded = [line.translate(_ODD_BLANKS).decode("latin-1") for line in lines]
            table = text_table(decoded, numbers, width, np.float64, f"{width} numbers")
        with np.errstate(invalid="ignore"):
            records: NDArray[Any] = recfunctions.unstructured_to_structured(table, wide)
        for name, start, width in zip(wide.names or (), self._starts(), self._widths(), strict=False):
            if wide[name].base.kind != "f":
                written = table[:, start : start + width].reshape(records[name].shape)
                records[name][np.isnan(written)] = 0
                for row in np.nonzero((records[name] != written) & ~np.isnan(written))[0][:1]:
                    raise DataError(f"Line {numbers[row]}: '{name}' is declared {wide[name].base}, and is not one.")
        return records

    def _check_count(self, found: int, expected: int) -> None:
        if found < expected:
            raise DataError(f"It declares {self.count:,} records, but ends after {found:,}.")


def _regular_table(lines: list[bytes], width: int) -> NDArray[np.float64] | None:
    """As `text_table`, and many times as fast, but only for numbers that are one space apart."""
    import pyarrow.csv

    names = [f"f{column}" for column in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pyarrow.py_buffer(b"".join(lines)),
            pyarrow.csv.ReadOptions(autogenerate_column_names=True),
            pyarrow.csv.ParseOptions(delimiter=" ", quote_char=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pyarrow.float64()), include_columns=names, null_values=[]
            ),
        )
    except pyarrow.ArrowException:
        return None
    return np.column_stack([column.to_numpy() for column in table.columns]) if len(table) == len(lines) else None


def _count_words(text: bytes) -> int:
    letters = np.frombuffer(b" " + text, np.uint8)
    blank = (letters == ord(" ")) | ((letters >= ord("\t")) & (letters <= ord("\r")))
    return int(np.count_nonzero(blank[:-1] > blank[1:]))


def filled_lines(file: BinaryIO, count: int) -> list[bytes]:
    return list(itertools.islice(itertools.filterfalse(bytes.isspace, file), min(count, sys.maxsize)))


def header_lines(file: BinaryIO, last_word: bytes) -> list[bytes]:
    """Lines up to the one that starts with that word, in any letter case."""
    lines = []
    while file.tell() < _LONGEST_HEADER and (line := file.readline(_LONGEST_HEADER)):
        lines.append(line)
        if line.lower().split()[:1] == [last_word.lower()]:
            return lines
    raise DataError(
        f"Its header has no line '{last_word.decode()}'. Is it whole, and in the format that its name says?"
    )


def line_ending(line: bytes) -> bytes:
    return line[len(line.rstrip(b"\r\n")) :]
