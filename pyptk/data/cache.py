"""Where downloads and prepared data are kept. All of it can be deleted at any time between runs."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import filelock
import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("PTK_CACHE") or platformdirs.user_cache_dir("pyptk"))


def key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:24]


def stamp(path: Path) -> tuple[int, ...]:
    """Changes when the file does, even if a copying tool restored its modification time."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def build_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """`folder`, after one process has filled it. It appears by rename, so that if it exists it is whole."""
    if folder.is_dir():
        return folder
    partial = folder.with_name(f"{folder.name}.partial")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.with_name(f"{folder.name}.lock")):
        if not folder.is_dir():
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                fill(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder
