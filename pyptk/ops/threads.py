"""Which threads the core runs on."""

import ctypes
import functools
import sys
from pathlib import Path

from pyptk import _core
from pyptk.errors import UsageError

_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, among the flags in /proc/self/stat

_requested = 0


def set_num_threads(count: int | None) -> None:
    """Limit the operators' threads. With None, the default, they follow torch if it is loaded, or use all cores."""
    global _requested
    if count is not None and count < 1:
        raise UsageError(f"The thread count must be at least 1, not {count}.")
    _requested = count or 0


def thread_count() -> int:
    """The threads that work may use now."""
    follow_torch()
    return _core.thread_count()


def parallel_loop() -> object:
    """The capsule through which a plugin's native code runs on the core's threads (ptk/borrowed_loop.hpp)."""
    follow_torch()
    return _core.parallel_loop


def follow_torch() -> bool:
    """Run on as many threads as torch, and on the very same ones where that is possible. Says if it is."""
    torch = sys.modules.get("torch")
    team = _openmp_team(torch._C.__file__) if torch else 0
    _core.set_threads(_requested or (torch.get_num_threads() if torch else 0), team)
    return bool(team)


@functools.cache
def _openmp_team(library: str) -> int:
    """The address of GOMP_parallel in the OpenMP runtime that `library` uses, or 0 to stay with oneTBB.

    OpenMP's idle threads spin, on the cores that a second pool would need.
    """
    if sys.platform != "linux":
        return 0
    # The core notices a fork by itself only if it was loaded first, and the parent's team is gone.
    if int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC:
        return 0
    return ctypes.cast(getattr(ctypes.CDLL(library), "GOMP_parallel", 0), ctypes.c_void_p).value or 0
