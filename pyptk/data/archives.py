"""Treating a zip or tar archive as a folder."""

import functools
import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from pyptk.contracts import progress
from pyptk.data import cache
from pyptk.errors import DataError, first_line

_Member = tuple[str, int, Callable[[], IO[bytes] | Any]]  # name, size, how to open it
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, EOFError, RuntimeError, zlib.error, lzma.LZMAError)


def as_folder(path: Path) -> Path:
    """`path` if it is a folder. An archive is unpacked into the cache, once for as long as it is unchanged."""
    if path.is_dir():
        return path
    if not path.exists():
        raise DataError(f"{path}: no such folder or archive.")
    return cache.build_once(cache.version_folder("unpacked", path), functools.partial(unpack, path))


def unpack(archive: Path, folder: Path) -> None:
    """Write the archive's plain files below `folder`. Links are left out, and paths that leave it are refused."""
    try:
        if tarfile.is_tarfile(archive):
            with tarfile.open(archive) as tar:
                files = [member for member in tar if member.isfile()]
                _copy([(file.name, file.size, functools.partial(tar.extractfile, file)) for file in files], folder)
        elif zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as zipped:
                infos = [info for info in zipped.infolist() if not info.is_dir()]
                _copy([(info.filename, info.file_size, functools.partial(zipped.open, info)) for info in infos], folder)
        else:
            raise DataError("neither a folder nor a whole zip or tar archive.")
    except _DAMAGE as error:
        raise DataError(f"{archive.name}: the archive is damaged ({first_line(error)}).") from error
    except DataError as error:
        raise DataError(f"{archive.name}: {error}") from None


def _copy(members: list[_Member], folder: Path) -> None:
    needed, free = sum(size for _, size, _ in members), shutil.disk_usage(folder).free
    if needed > free:
        raise DataError(f"unpacking needs {needed / 1e9:.1f} GB, with {free / 1e9:.1f} free. Set PTK_CACHE elsewhere.")
    with progress.track("Unpacking", needed) as advance:
        for name, size, open_member in members:
            inside = PureWindowsPath(name)  # Splits at both kinds of slash, and sees drives.
            if inside.anchor or ".." in inside.parts:
                raise DataError(f"refused, because its entry {name!r} points outside the archive.")
            target = folder.joinpath(*inside.parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            with open_member() as source, target.open("wb") as file:
                shutil.copyfileobj(source, file)
            advance(size)
