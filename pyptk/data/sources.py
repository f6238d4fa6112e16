"""Getting at an item's cloud."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np

from pyptk import io
from pyptk.cloud import PointCloud
from pyptk.contracts.dataset import Item, Source, Stream
from pyptk.errors import DataError, UsageError
from pyptk.io import columns
from pyptk.ops.arrays import is_tensor, on_host


def read_source(source: Source) -> PointCloud:
    if isinstance(source, str | PathLike):
        return io.read(source)
    if isinstance(source, Stream):
        return PointCloud.joined(source.chunks())
    if callable(source):
        return source()
    if isinstance(source, PointCloud):
        return source
    return columns.from_array(on_host(source) if is_tensor(source) else np.asarray(source))


@contextmanager
def naming(item: Item) -> Iterator[None]:
    """Blame the item for what goes wrong with its data, unless it is named already."""
    try:
        yield
    except (DataError, UsageError) as error:
        if str(error).startswith((str(item), str(Path(str(item))))):
            raise
        raise DataError(f"{item}: {error}") from None
