"""Working out, from its first lines, how a delimited text file is laid out."""

import csv
import itertools
import re
from collections import Counter
from dataclasses import dataclass

from pyptk.errors import DataError
from pyptk.io import columns

COMMENT = r"\s*(//|%|#(?!N/A|[A-Z/0]+[!?]))"
"""Not a spreadsheet's #N/A or #VALUE!, which is a fault in a row."""
BLANKS = " "
"""As a separator: any run of spaces and tabs."""

_SEPARATORS = (",", ";", "\t", "|", BLANKS)
_NUMBER = re.compile(r"[+-]?((\d+([.,]\d+|\.)?|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_COMMENT, _DIGIT = re.compile(COMMENT), re.compile(r"\d")
_SAMPLED_ROWS = 40
_MOST_NUMERIC_TITLES = 6


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    first_row: int
    """How many lines precede the data."""
    width: int
    numeric: list[int]
    """The columns that hold numbers."""
    headings: list[str] | None
    heading_line: int


def split(line: str, separator: str) -> list[str]:
    """A line's cells, or none if it is a comment or has nothing in it."""
    line = line.strip("\r\n" if separator == "\t" else None)
    if _COMMENT.match(line):
        return []
    if separator == BLANKS:
        line = " ".join(line.split())
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]
    return cells if any(cells) else []


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def detect(lines: list[str]) -> Layout:
    """lines: the start of the file, long enough to end in rows of data."""
    sample = [line for line in lines if _DIGIT.search(line) and not _COMMENT.match(line)]
    sample = sample[:: len(sample) // _SAMPLED_ROWS + 1]
    candidates = [one for one in _SEPARATORS if one == BLANKS or one in "".join(sample)]
    separator = max(candidates, key=lambda candidate: _fit(sample, candidate))
    rows = [cells for line in sample if _count_numbers(cells := split(line, separator)) >= 2]
    if not rows:
        raise DataError(_why_no_rows(sample))

    width = Counter(len(cells) for cells in reversed(rows)).most_common(1)[0][0]
    rows = [cells for cells in rows if len(cells) == width]
    numeric = [column for column in range(width) if _holds_numbers([cells[column] for cells in rows])]
    first_row = _first_row(lines, separator, numeric, rows[-1])
    _check_preamble(lines[:first_row], separator)
    numbers = [cells[column] for cells in rows for column in numeric]
    decimal = max(".,", key=lambda mark: sum(mark in number for number in numbers))
    heading_line, headings = _headings(lines[:first_row], separator, width)
    for number in range(heading_line + 1, first_row) if headings else ():
        if _count_numbers(split(lines[number], separator)) >= len(numeric):
            raise DataError(f"Line {number + 1} is neither a title nor like the other rows: {lines[number][:60]!r}.")
    _check_positions(headings, numeric, rows)
    return Layout(separator, decimal, first_row, width, numeric, headings, heading_line)


def _count_numbers(cells: list[str]) -> int:
    return sum(map(is_number, cells))


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """The right separator leaves the most numbers, and then the fewest other cells."""
    cells = [cell for line in lines for cell in split(line, separator)]
    return _count_numbers(cells), -sum(map(bool, cells))


def _holds_numbers(cells: list[str]) -> bool:
    return 2 * _count_numbers(cells) > sum(map(bool, cells))


def _first_row(lines: list[str], separator: str, numeric: list[int], typical: list[str]) -> int:
    """A title may hold numbers too, after a word. A damaged row must not pass for one."""
    counted = [str(number) for number in range(len(typical))]
    pandas_headers = (counted, ["", *counted[:-1]]) if "." in "".join(typical) else ()
    filled = ((number, cells) for number, line in enumerate(lines) if (cells := split(line, separator)))
    for (number, cells), (_, below) in itertools.pairwise(itertools.chain(filled, [(0, typical)])):
        starts_with_word = 0 in numeric and cells[0][:1].isalpha() and not is_number(cells[0])
        is_title = starts_with_word and (len(cells) != len(typical) or _count_numbers(below) < 2)
        if _count_numbers(cells) >= 2 and not is_title and cells not in pandas_headers:
            return number
    return 0


def _check_preamble(preamble: list[str], separator: str) -> None:
    """Rows with another separator, as in two files joined, must not pass for titles."""
    for other in (one for one in _SEPARATORS if one != separator):
        rows = [
            (number, cells)
            for number, line in enumerate(preamble, start=1)
            if _count_numbers(cells := split(line, other)) >= 3 > _count_numbers(split(line, separator))
        ]
        if len(rows) > _MOST_NUMERIC_TITLES or any(_count_numbers(cells) == len(cells) for _, cells in rows):
            raise DataError(
                f"Line {rows[0][0]} is separated by {other!r}, and later ones by {separator!r}. "
                "Use one separator, or start the line with # if it is no point."
            )


def _headings(preamble: list[str], separator: str, width: int) -> tuple[int, list[str] | None]:
    """The last line above the data that names x and y, even inside a comment, and its place."""
    upwards = list(enumerate(preamble))[::-1]
    for number, line in upwards:
        bare = columns.UNIT_SUFFIX.sub("", line).lstrip("#/%").lstrip(" ")
        for cells in (split(bare, separator), re.split(r"[\s,;]+", bare.strip())):
            if {"x", "y"} <= set(columns.field_names(cells)):
                if len(cells) == width or (len(cells) < width and separator in line and width - len(cells) == 1):
                    return number, cells + [""] * (width - len(cells))
                if all(len(cell) < 2 or cell.lower() != cell.upper() for cell in cells) and len(cells) < width:
                    raise DataError(
                        f"The header names {len(cells)} columns, but rows have {width}. "
                        "With decimal commas, separate the columns by semicolons or tabs."
                    )
    number, last = next(((number, cells) for number, line in upwards if (cells := split(line, separator))), (0, []))
    if separator != BLANKS and len(last) == width and all(last) and not _count_numbers(last):
        return number, last
    return 0, None


def _check_positions(headings: list[str] | None, numeric: list[int], rows: list[list[str]]) -> None:
    """A coordinate in a notation that we do not read must not pass for a column of remarks."""
    if headings:
        places = [place for place, name in enumerate(columns.field_names(headings)) if name in ("x", "y", "z")]
    else:
        places = list(range(len(rows[0])))[min(numeric, default=0) :][:3]
        places += [0] if re.match(r"[+-]?\d", rows[-1][0]) else []
    for place in places:
        wrong = next((cells[place] for cells in rows if cells[place] and not is_number(cells[place])), None)
        if wrong and place not in numeric:
            raise DataError(f"Column {place + 1} should hold plain numbers, not {wrong[:40]!r}.")


def _why_no_rows(lines: list[str]) -> str:
    if any("\0" in line for line in lines):
        return "Not UTF-8 text. Save it as UTF-8, or give it the extension of its real format."
    example = f", not {lines[-1].strip()[:60]!r}" if lines else ""
    return f"No points were found. Each row should hold plain numbers, such as 'x y z'{example}."
