"""NumPy's .npy and .npz files. Pickled objects are never loaded. An .npz file is read whole."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pyptk.cloud import COLOR_FIELDS, NORMAL_FIELDS, PointCloud
from pyptk.errors import DataError, listed
from pyptk.io import columns, edits

_VECTORS = {
    **dict.fromkeys(("positions", "points", "xyz", "pos", "coord", "coords"), ("x", "y", "z")),
    **dict.fromkeys(("colors", "color", "colours", "rgb"), COLOR_FIELDS),
    **dict.fromkeys(("normals", "normal"), NORMAL_FIELDS),
}


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        with np.errstate(over="raise"):
            yield
    except OSError:
        raise
    except Exception as error:  # NumPy lets through whatever zipfile and Python's own parser raise.
        raise DataError("Not a whole NumPy file of plain numbers. Save an (N, 3) array with numpy.save.") from error


def _mapped(path: Path) -> NDArray[Any]:
    with _refusing_damage():
        array: NDArray[Any] = np.lib.format.open_memmap(path, "r")  # type: ignore[no-untyped-call, unused-ignore]
    return array


def _archive(path: Path) -> dict[str, NDArray[Any]]:
    with _refusing_damage(), path.open("rb") as file:
        return dict(np.lib.npyio.NpzFile(file, allow_pickle=False))


def _pieces(path: Path) -> Iterator[tuple[NDArray[Any], PointCloud]]:
    headings = columns.array_headings(_mapped(path))
    for first in range(0, max(len(_mapped(path)), 1), edits.CHUNK_POINTS):
        # Mapped anew each time, so that pages already read do not stay resident.
        piece = np.array(_mapped(path)[first : first + edits.CHUNK_POINTS])
        yield piece, columns.from_array(piece, headings)


def _archive_cloud(archive: dict[str, NDArray[Any]]) -> PointCloud:
    arrays = {name: array for name, array in archive.items() if np.ndim(array)}
    tables = [name for name, array in arrays.items() if array.ndim > 1 or array.dtype.names]
    named: list[tuple[str, NDArray[Any]]] = []
    for name, array in arrays.items():
        if name.lower() in _VECTORS and array.ndim == 2 and array.shape[1] in (2, 3):
            named += zip(_VECTORS[name.lower()], array.T, strict=False)
        elif tables == [name]:
            cloud = columns.from_array(array)
            named += [*zip("xyz", cloud.positions.T, strict=False), *cloud.fields.items()]
        elif name not in tables:
            named.append((name, array))
    size = next((len(array) for name, array in named if name.lower() == "x"), None)
    if size is None:
        raise DataError(f"None of the arrays ({listed(arrays)}) is called 'points' and has shape (N, 3).")
    named = [(name, array) for name, array in named if len(array) == size]
    return columns.from_named([name for name, _ in named], [array for _, array in named])


def chunks(path: Path, fields: Collection[str] | None) -> Iterator[PointCloud]:
    if path.suffix.lower() == ".npz":
        return iter([_archive_cloud(_archive(path))])
    return (cloud for _, cloud in _pieces(path))


def writer(path: Path, suffix: str, edit: edits.Edit) -> edits.WriteTo:
    return _archive_writer(path, edit) if suffix == ".npz" else _array_writer(path, edit)


def _archive_writer(path: Path, edit: edits.Edit) -> edits.WriteTo:
    types = {name: array.dtype for name, array in _archive(path).items() if np.ndim(array) == 1}
    targets = edit.targets(list(types))
    for name, heading in targets.items():
        if heading:
            edit.check_fits(name, types[heading])

    def write(target: BinaryIO, new_values: edits.NewValues) -> None:
        arrays: dict[str, Any] = _archive(path)
        values = new_values(_archive_cloud(arrays))
        for name, heading in targets.items():
            arrays[heading or name] = values[name].astype(types[heading] if heading else edit.fields[name].dtype)
        np.savez_compressed(target, **arrays)

    return write


def _array_writer(path: Path, edit: edits.Edit) -> edits.WriteTo:
    array = _mapped(path)
    headings, dtype, shape = columns.array_headings(array), array.dtype, array.shape
    change = edits.StructuredEdit(dtype if dtype.names else np.dtype([(name, dtype) for name in headings]), edit)
    if not dtype.names:
        # A plain array gains columns of its own type.
        for name in change.added:
            edit.check_fits(name, dtype)
        shape = (shape[0], shape[1] + len(change.added))

    def edited(piece: NDArray[Any], values: edits.Values) -> NDArray[Any]:
        if dtype.names:
            return change.apply(piece, values)
        by_heading = dict(zip(headings, piece.T, strict=True)) | {
            change.headings[name]: values[name] for name in values
        }
        return np.column_stack([column.astype(dtype) for column in by_heading.values()]).astype(dtype)

    def write(target: BinaryIO, new_values: edits.NewValues) -> None:
        described = np.lib.format.dtype_to_descr(change.dtype if dtype.names else dtype)
        np.lib.format.write_array_header_2_0(target, {"descr": described, "fortran_order": False, "shape": shape})
        target.writelines(edited(piece, new_values(cloud)).tobytes() for piece, cloud in _pieces(path))

    return write
