"""Keeping a training step's memory for the next one."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt(3)
_LARGEST_FROM_HEAP = 32 << 20
"""The most that glibc allows, and what its own rule rises to."""


@contextmanager
def recycled() -> Iterator[None]:
    """glibc gives freed memory back after each step, and faulting it in again takes up to a fifth of the next."""
    _set_thresholds(2**31 - 1)
    try:
        yield
    finally:
        as_usual()


def as_usual() -> None:
    """Keep as much free memory as glibc's own rule comes to."""
    _set_thresholds(2 * _LARGEST_FROM_HEAP)


def _set_thresholds(most_free: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, _LARGEST_FROM_HEAP)
        libc.mallopt(_TRIM_THRESHOLD, most_free)
        libc.malloc_trim(0)
