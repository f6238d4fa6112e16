"""Racing jobs against each other, with their peak memory."""

import ctypes
import math
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

OURS = "pyptk"
Job = Callable[[], object]

_SECONDS_EACH = 0.4
_ROUNDS_UP_TO_SECONDS = (8, 3, 3)
"""Slower jobs sit a round out. In so long a call, warming up makes little difference."""
_SPINNING_SECONDS = 0.02
_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # mallopt(3)


@dataclass(frozen=True)
class Cost:
    """megabytes: by which the peak of resident memory rose, where the system tells."""

    seconds: float
    megabytes: float = math.nan


@dataclass(frozen=True)
class Row:
    """size: the points, in a series of rows that differ in nothing else. goal: the least lead over the fastest peer."""

    name: str
    size: int | None
    ours: Cost
    peers: dict[str, Cost] = field(default_factory=dict)
    goal: float = 0.0
    note: str = ""

    @classmethod
    def raced(cls, name: str, size: int | None, jobs: dict[str, Job], goal: float = 0.0) -> "Row":
        costs = race(jobs)
        return cls(name, size, costs.pop(OURS), costs, goal)


def race(jobs: dict[str, Job]) -> dict[str, Cost]:
    """Each job's best time. They take turns, so that a slow spell of the machine hits all."""
    first = {name: once(job) for name, job in jobs.items()}
    best = {name: cost.seconds for name, cost in first.items()}
    for name in (name for longest in _ROUNDS_UP_TO_SECONDS for name in jobs if best[name] < longest):
        time.sleep(_SPINNING_SECONDS)  # Lets the last library's idle threads go to sleep.
        for _ in range(min(math.ceil(_SECONDS_EACH / 3 / best[name]), 30)):
            best[name] = min(best[name], _seconds(jobs[name]))
    return {name: Cost(best[name], cost.megabytes) for name, cost in first.items()}


def once(job: Job) -> Cost:
    if sys.platform != "linux":
        return Cost(_seconds(job))
    forget_peak()
    before = _status("VmRSS")
    return Cost(_seconds(job), _status("VmHWM") - before)


def forget_peak() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")


def keep_freed_pages() -> None:
    """Stop glibc from unmapping large tensors, or page faults would double the time of plain PyTorch."""
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, -1)


def _seconds(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def _status(key: str) -> float:
    return int(re.findall(rf"{key}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
