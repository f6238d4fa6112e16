"""Finding a dataset in the copy that the user gave."""

from pathlib import Path

from pyptk import io
from pyptk.data.archives import as_folder
from pyptk.errors import DataError, UsageError


def local_copy(name: str, path: Path | None, pattern: str, source: str) -> Path:
    """The folder that holds a match of `pattern`: `path`, or one just inside it. source: where to get the data."""
    if path is None:
        raise UsageError(f"{name} needs a local copy: pass it with --data. {source}")
    top = as_folder(path)
    for folder in (top, *filter(Path.is_dir, io.children(top))):
        if any(folder.glob(pattern)):
            return folder
    raise DataError(f"{path} does not hold {name}: expected {pattern} in it.")
