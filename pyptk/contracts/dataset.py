"""What a dataset gives to the tasks. It knows where its clouds are; sampling and batching are not its job."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Literal

from numpy.typing import ArrayLike

from pyptk.cloud import PointCloud
from pyptk.errors import UsageError, unknown_name

Axis = Literal["x", "y", "z"]
Pose = Literal["any", "upright", "euler"]
SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Stream:
    """A cloud that a function gives piece by piece, from these files. What is cached of it lasts until one changes."""

    chunks: Callable[[], Iterable[PointCloud]]
    files: Sequence[Path] = ()


type Source = PointCloud | ArrayLike | PathLike[str] | str | Stream | Callable[[], PointCloud]
"""A cloud, an (N, D) array, a file, a stream, or a function that makes the cloud when it is needed."""


@dataclass(frozen=True)
class Item:
    """One cloud, and the name of its class if it has one. `name` identifies it in messages.

    origin: for a view, the 64-bit digest of its mesh, so that validation can hold out whole meshes.
    """

    source: Source
    label: str | None = None
    name: str = ""
    origin: int | None = None

    def __str__(self) -> str:
        return self.name or (str(self.source) if isinstance(self.source, str | PathLike) else "cloud")


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """splits: items under "train", and optionally under "val" and "test".

    classes: their names in order; by default, the sorted labels.
    codes: for scenes, the code in the files of each of `classes`. Other codes are not learned.
    parts: for each class of object, the names of its parts by their code. By default, the codes that training finds.
    submission: for a benchmark whose server holds the test labels, each file to send it, with its cloud.
    up: the vertical axis, or None if the data does not say.
    mesh_up: that of the meshes that the clouds were sampled from, if it differs.
    units: of the positions, or None if they are arbitrary or the files state them.
    pose: if the clouds are a depth camera's views, in its frame, how the objects lay. Meshes are then rendered.
    skip_damaged: objects that cannot be read are counted and left out, instead of stopping the work.
    """

    splits: Mapping[str, Sequence[Item]]
    task: str = "classification"
    classes: Sequence[str] = ()
    codes: Sequence[int] = ()
    parts: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    submission: Mapping[str, Item] = field(default_factory=dict)
    up: Axis | None = None
    mesh_up: Axis | None = None
    units: str | None = None
    pose: Pose | None = None
    skip_damaged: bool = False

    def __post_init__(self) -> None:
        for split in self.splits.keys() - SPLITS:
            raise UsageError(unknown_name("split", split, SPLITS))

    def class_names(self) -> list[str]:
        labels = {item.label for items in self.splits.values() for item in items if item.label is not None}
        return [str(name) for name in self.classes or sorted(labels)]
