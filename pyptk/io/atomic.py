"""Output that appears whole or not at all."""

import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyptk.errors import UsageError


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a path to write. If the block succeeds, that file becomes `path`; if `durable`, on the disk itself."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def remove_partials(path: Path) -> None:
    """Delete what killed writers of `path` left behind. No live process may be writing it."""
    for partial in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        partial.unlink(missing_ok=True)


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
