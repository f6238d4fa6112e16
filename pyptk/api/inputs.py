"""What the paths that users give stand for."""

import itertools
import os
from collections.abc import Iterable
from pathlib import Path

from pyptk import io
from pyptk.data.folder import without_sidecars
from pyptk.errors import DataError

type AnyPath = str | os.PathLike[str]


def input_files(inputs: AnyPath | Iterable[AnyPath], *, depth_images: bool = False) -> list[tuple[Path, Path]]:
    """Files as they are, and for each folder the readable files at any depth: each one's path, and its name there."""

    def wanted(file: Path) -> bool:
        return io.is_readable(file) or (depth_images and file.suffix.lower() == io.DEPTH_SUFFIX)

    files = []
    for path in map(Path, [inputs] if isinstance(inputs, str | os.PathLike) else inputs):
        found = without_sidecars(list(filter(wanted, io.files_under(path)))) if path.is_dir() else [path]
        if not found:
            images = any(file.suffix.lower() == io.DEPTH_SUFFIX for file in io.files_under(path))
            hint = " Depth images need --tabletop and --intrinsics." if images else ""
            raise DataError(f"{path}: the folder has no files of these kinds: {' '.join(io.SUFFIXES)}.{hint}")
        files += [(file, file.relative_to(path) if path.is_dir() else Path(path.name)) for file in found]
    return files


def unused_path(wanted: Path) -> Path:
    """`wanted`, or if that exists the first of wanted-2, wanted-3 and so on that does not."""
    numbered = (wanted.with_name(f"{wanted.name}-{number}") for number in itertools.count(2))
    return next(path for path in itertools.chain([wanted], numbered) if not path.exists())
