"""Where downloads and prepared data are kept. All of it can be deleted at any time between runs."""

import contextlib
import hashlib
import itertools
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import platformdirs

from pyptk.io import atomic


def cache_folder() -> Path:
    return Path(os.environ.get("PTK_CACHE") or platformdirs.user_cache_dir("pyptk"))


def key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:24]


def stamp(path: Path) -> tuple[int, ...]:
    """Changes when the file does, even if a copying tool restored its modification time."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def version_folder(kind: str, path: Path) -> Path:
    """Where to keep what is made from the file as it now is. What was made from its earlier states is deleted."""
    versions, current = cache_folder() / kind / key(path.resolve()), key(stamp(path))
    for outdated in versions.glob("*"):
        if current not in outdated.name:
            shutil.rmtree(outdated, ignore_errors=True)
    return versions / current


def trim(root: Path, most_bytes: int, *, just_used: Path) -> None:
    """Delete the folders in `root` that were used longest ago, until the rest fit."""
    os.utime(just_used)
    with contextlib.suppress(FileNotFoundError):  # Another job is trimming too.
        folders = sorted((path for path in root.iterdir() if not path.suffix), key=lambda path: -path.stat().st_mtime)
        sizes = itertools.accumulate(sum(file.stat().st_size for file in folder.iterdir()) for folder in folders)
        for folder in [folder for folder, total in zip(folders, sizes, strict=True) if total > most_bytes]:
            if folder != just_used:
                with atomic.claimed(folder) as doomed:  # So that no job takes what is left of it for whole.
                    folder.rename(doomed)


def build_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """`folder`, after one process has filled it. It appears by rename, so that if it exists it is whole."""
    atomic.sweep(folder.parent)
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with atomic.claimed(folder) as partial:
            if not folder.is_dir():
                partial.mkdir()
                fill(partial)
                partial.rename(folder)
    return folder
