"""Running ptk as users do. Needs Linux or macOS."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.timing import Cost, forget_peak


def ptk(*arguments: object, **environment: str) -> Cost:
    """From its start to its exit, with its whole peak memory."""
    forget_peak()  # A child's peak starts at its parent's.
    command = [sys.executable, "-m", "ptk_cli", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as printed:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=printed, stderr=printed, env=os.environ | environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        if status:
            printed.seek(0)
            raise RuntimeError(f"ptk {arguments[0]} failed:\n{printed.read()}")
    return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
