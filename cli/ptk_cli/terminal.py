"""Results go to standard output, and everything else to standard error."""

import logging
import re
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pyptk.contracts.documents import json_text
from pyptk.contracts.progress import Advance

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_LOGGED_EVERY_SECONDS = 60


def _inert(text: str) -> str:
    """A file's or a class's name must not steer the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], text)


def show(text: str = "") -> None:
    print(_inert(text), flush=True)


def say(text: str) -> None:
    print(_inert(text), file=sys.stderr, flush=True)


def show_json(document: Any) -> None:
    print(json_text(document))


def show_table(rows: Sequence[Sequence[str]], alignment: str, indent: str = "") -> None:
    """alignment: "<" or ">" for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{cell:{side}{width}}" for cell, side, width in zip(row, alignment, widths, strict=True))
        show(indent + "  ".join(cells).rstrip())


def command(*words: object) -> str:
    """A ptk command that can be pasted into a shell."""
    return shlex.join(["ptk", *map(str, words)])


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


@contextmanager
def progress_bar(title: str, total: int | None, done: int) -> Iterator[Advance]:
    """A bar with the time left. In a log file, a line now and then."""
    if not sys.stderr.isatty():
        yield _ProgressLines(title, total, done).advance
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left" if total else ""),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        speed_estimate_period=300,
    ) as bar:
        task = bar.add_task(title, total=total, completed=done)
        yield lambda amount: bar.advance(task, amount)


class _ProgressLines:
    def __init__(self, title: str, total: int | None, done: int) -> None:
        self._title, self._total, self._first, self._done = title, total, done, done
        self._started = self._said = time.monotonic()

    def advance(self, amount: int) -> None:
        self._done += amount
        now = time.monotonic()
        if self._total and self._done > self._first and now - self._said >= _LOGGED_EVERY_SECONDS:
            self._said = now
            left = (now - self._started) * (self._total - self._done) / (self._done - self._first)
            say(f"{self._title}: {self._done / self._total:.0%}, {left / 60:.1f} minutes left")
