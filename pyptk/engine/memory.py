"""Keeping a batch's memory for the next one."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # mallopt(3)
_USUAL_MOST_MAPPINGS = 65536
_LARGEST_FROM_HEAP = 32 << 20
"""The most that glibc allows, and what its own rule rises to."""

_users = 0


@contextmanager
def recycled() -> Iterator[None]:
    """glibc gives freed memory back after each batch, and faulting it in again takes up to a fifth of the next."""
    global _users
    _users += 1
    if _users == 1:
        _set_limits(2**31 - 1, 0)
    try:
        yield
    finally:
        _users -= 1
        if not _users:
            as_usual()


def as_usual() -> None:
    """Keep as much free memory as glibc's own rule comes to."""
    _set_limits(2 * _LARGEST_FROM_HEAP, _USUAL_MOST_MAPPINGS)


def _set_limits(most_free: int, most_mappings: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, _LARGEST_FROM_HEAP)
        libc.mallopt(_TRIM_THRESHOLD, most_free)
        libc.mallopt(_MMAP_MAX, most_mappings)
        libc.malloc_trim(0)
