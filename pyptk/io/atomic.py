"""Output that appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pyptk.errors import BusyError, UsageError

_PARTIAL, _LOCK = ".ptk-partial", ".ptk-lock"


@contextmanager
def claimed(path: Path, *, wait: bool = True) -> Iterator[Path]:
    """Be the only writer of `path`. Yields a free, hidden name beside it, for a file or a folder that is deleted after.

    The system frees the lock of a killed process, and the next writer deletes what that one left.
    """
    import filelock

    partial, lock = (path.with_name(f".{path.name}{suffix}") for suffix in (_PARTIAL, _LOCK))
    with blaming(path):
        try:
            held = filelock.FileLock(lock).acquire(blocking=wait)
        except filelock.Timeout:
            raise BusyError(f"Another process is writing in {path.parent}. Stop it, or use another folder.") from None
        with held:
            try:
                _delete(partial)
                yield partial
            finally:
                _delete(partial)
                with suppress(OSError):  # Windows refuses, and there filelock deletes it.
                    lock.unlink()


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a path to write. If the block succeeds, that file becomes `path`; if `durable`, on the disk itself."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with claimed(path) as partial:
        yield partial
        if durable:
            flush(partial)
        partial.replace(path)


def flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def sweep(*folders: Path) -> None:
    """Delete what killed writers have left in the folders, and nothing of a live one's."""
    for lock in (lock for folder in folders for lock in folder.glob(f".?*{_LOCK}")):
        with suppress(BusyError, OSError), claimed(lock.with_name(lock.stem[1:]), wait=False):
            pass


@contextmanager
def blaming(path: Path | str) -> Iterator[None]:
    """A failed write does not say which file it was for, and so not which disk is full."""
    try:
        yield
    except OSError as error:
        if error.errno and (not error.filename or str(error.filename).endswith((_PARTIAL, _LOCK))):
            error.filename = str(path)
        raise


def check_writable(path: Path, *, overwrite: bool, option: str = "-o") -> None:
    """Raise now what would otherwise fail after the work. Creates nothing."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder, but a file is to be written there.")
    if path.exists() and not overwrite:
        raise UsageError(f"{path} exists. Choose another place with {option}, or replace it with --overwrite.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Choose another place with {option}.") from error


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
