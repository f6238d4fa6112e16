"""What the tasks that label every point share: their answer, and where it is written."""

import collections
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk import io
from pyptk.contracts.card import Class
from pyptk.data.scenes import receipts
from pyptk.errors import DataError, UsageError
from pyptk.io import atomic
from pyptk.tasks.base import Infer, InputFile
from pyptk.tasks.crew import Crew

_DEFAULT_FOLDER = Path("labelled")


@dataclass(frozen=True)
class PointLabels:
    """labels: (N,) class codes. confidence: (N,), and 0 for a point that is withheld or has no position.

    Such a point's label is 0 in a scene, and -1 in an object.
    """

    labels: NDArray[np.int32]
    confidence: NDArray[np.float32]


@dataclass(frozen=True)
class Copy:
    """A file to label, and where its labelled copy goes."""

    path: Path
    target: Path

    def __str__(self) -> str:
        return str(self.path)


type Writer[CopyT: Copy] = Callable[[Infer, CopyT, Path], dict[str, Any]]
"""Writes the copy to that path, and gives its row."""


def copied[CopyT: Copy](
    write: Writer[CopyT], copies: Sequence[CopyT], crew: Crew, maker: str, title: str = ""
) -> Iterator[dict[str, Any] | DataError]:
    """Have the crew write each copy and its receipt. Yields the rows that `write` gives, or what is wrong."""
    located = [replace(copy, path=crew.located(copy.path), target=crew.located(copy.target)) for copy in copies]
    sweep = functools.partial(atomic.sweep, *{copy.target.parent for copy in copies})
    sweep()
    crew.afterwards(sweep)
    for copy, row in zip(copies, crew.map(functools.partial(_with_receipt, write, maker), located, title), strict=True):
        yield row if isinstance(row, DataError) else {"path": str(copy.path), "output": str(copy.target)} | row


def _with_receipt[CopyT: Copy](write: Writer[CopyT], maker: str, infer: Infer, copy: CopyT) -> Any:
    """The receipt comes first, so that no kill leaves a model's labels that pass for a person's."""
    with atomic.replacing(copy.target) as partial:
        row = write(infer, copy, partial)
        receipts.save(copy.target, partial, copy.path, maker, row)
    return row


def code_type(codes: NDArray[Any]) -> np.dtype[Any]:
    """For a new field that is to hold these."""
    return np.min_scalar_type(codes.max()) if codes.min() >= 0 and codes.max() < 2**16 else np.dtype(np.int32)


def output_codes(classes: Sequence[Class]) -> NDArray[np.int32]:
    """The code that is written for each class index, and last, for the index -1, a 0."""
    return np.array([*(int(found.codes[0]) for found in classes), 0], np.int32)


def targets_of(files: Sequence[InputFile], output: Path | None) -> dict[Path, Path]:
    """Each input's output. Earlier outputs inside an input folder are not inputs."""
    output = output or _DEFAULT_FOLDER
    if io.is_readable(output) and not output.is_dir():
        if len(files) > 1:
            raise UsageError(f"There are {len(files)} inputs, so -o must be a folder, not {output}.")
        targets = {files[0].path: output}
    else:
        inside = (file for file in files if file.path.resolve().is_relative_to(output.resolve()))
        earlier = {file for file in inside if receipts.is_prediction(file.path)}
        fresh = [file for file in files if file not in earlier] or files
        targets = {file.path: output / file.name.with_name(file.name.name.replace(".copc.", ".")) for file in fresh}
    inputs = {file.resolve() for file in targets}
    for target, count in collections.Counter(targets.values()).items():
        if target.resolve() in inputs:
            raise UsageError(f"{target} is one of the inputs, which are never changed. Write somewhere else with -o.")
        if count > 1:
            raise UsageError(f"{count} inputs would all be written to {target}. Give their common folder instead.")
    return targets
