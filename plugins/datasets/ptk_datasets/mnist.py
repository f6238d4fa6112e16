"""MNIST (LeCun et al. 1998) as 2D clouds, as in Boulch 2020. x is the column, and y runs up from the last row."""

import functools
import gzip
import math
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyptk import Dataset, Item, PointCloud, io
from pyptk.data.archives import as_folder
from pyptk.data.download import Remote, download
from pyptk.errors import DataError, first_line

_HOSTS = ("https://ossci-datasets.s3.amazonaws.com/mnist", "https://storage.googleapis.com/cvdf-datasets/mnist")
_CHECKSUMS = {
    "train-images-idx3-ubyte": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte": "d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte": "9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte": "ec29112dd5afa0611ce80d1b7f02629c",
}
_PREFIXES = {"train": "train", "test": "t10k"}


def _all_pixels(image: NDArray[np.uint8]) -> PointCloud:
    return PointCloud(_grid(*image.shape), {"intensity": image.ravel() / np.float32(255)})


def _ink(image: NDArray[np.uint8]) -> PointCloud:
    return PointCloud(_grid(*image.shape)[image.ravel() > 0])


@functools.cache
def _grid(height: int, width: int) -> NDArray[np.float64]:
    rows, columns = np.divmod(np.arange(height * width, dtype=np.float64), width)
    return np.column_stack([columns, height - 1 - rows])


def _open(
    cloud: Callable[[NDArray[np.uint8]], PointCloud], path: Path | None = None, *, mirror: str | None = None
) -> Dataset:
    """path: a folder or an archive with the four idx files, gzipped or not. Without one, they are downloaded.

    mirror: a web folder with those files, to use in place of the public hosts.
    """
    splits = {}
    for split, prefix in _PREFIXES.items():
        images = _array(_file(f"{prefix}-images-idx3-ubyte", path, mirror), 3)
        labels = _array(_file(f"{prefix}-labels-idx1-ubyte", path, mirror), 1)
        if len(images) != len(labels):
            raise DataError(f"{path or mirror}: {prefix} has {len(images):,} images and {len(labels):,} labels.")
        pairs = enumerate(zip(images, labels.tolist(), strict=True))
        splits[split] = [
            Item(functools.partial(cloud, image), str(label), f"{split} {n}") for n, (image, label) in pairs
        ]
    return Dataset(splits=splits)


grey_levels, ink = functools.partial(_open, _all_pixels), functools.partial(_open, _ink)


def _file(name: str, path: Path | None, mirror: str | None) -> Path:
    if path is None:
        published = [Remote(f"{host}/{name}.gz", f"md5:{_CHECKSUMS[name]}", unpack=False) for host in _HOSTS]
        remotes = [Remote(f"{mirror.rstrip('/')}/{name}.gz", unpack=False)] if mirror else published
        return download(remotes, lambda folder: _array(folder / f"{name}.gz", int(name[-7]))) / f"{name}.gz"
    # Unpacked by hand, they often have a dot before "idx".
    for file in io.files_under(as_folder(path)):
        if file.name.lower().removesuffix(".gz").replace(".", "-") == name:
            return file
    raise DataError(f"{path} does not hold MNIST: expected {name}.gz in it.")


def _array(path: Path, dimensions: int) -> NDArray[np.uint8]:
    """An idx file of bytes: its type and dimensions, each size, and the values."""
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
        magic, *shape = np.frombuffer(data, ">u4", 1 + dimensions).tolist()
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise DataError(f"{path}: damaged ({first_line(error)}).") from error
    if magic != 0x800 + dimensions or len(data) != 4 * (1 + dimensions) + math.prod(shape):
        raise DataError(f"{path}: not a whole idx file of {'images' if dimensions > 1 else 'labels'}.")
    return np.frombuffer(data, np.uint8, offset=4 * (1 + dimensions)).reshape(shape)
