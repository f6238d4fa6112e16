"""The file that marks a folder as rendered views, and says which mesh each came from."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from pyptk import io
from pyptk.contracts.dataset import Dataset, Item, Pose
from pyptk.contracts.settings import Settings
from pyptk.errors import DataError
from pyptk.io import atomic

SUFFIX = ".ply"


class Manifest(Settings):
    """meshes: each one's digest, by the name that its views have before "-NUMBER.ply". Names are unique."""

    format_version: Literal[1] = 1
    units: Literal["m"] | None
    pose: Pose
    meshes: dict[str, str]

    @classmethod
    def of(cls, folder: Path) -> "Manifest | None":
        path = folder / io.VIEWS_MANIFEST
        try:
            return cls.model_validate_json(path.read_bytes()) if path.is_file() else None
        except ValidationError:
            raise DataError(f"{path}: damaged, or from a newer pyptk. Render the views again.") from None

    def save(self, folder: Path) -> None:
        atomic.write_text(folder / io.VIEWS_MANIFEST, self.model_dump_json(indent=2) + "\n")

    def origin(self, file: Path) -> int | None:
        """The digest of the mesh that the file is a view of, if it is one."""
        name, _, number = file.stem.rpartition("-")
        is_view = name in self.meshes and number.isdecimal() and file.suffix == SUFFIX
        return int(self.meshes[name], 16) if is_view else None

    def applied_to(self, dataset: Dataset) -> Dataset:
        def traced(item: Item) -> Item:
            return replace(item, origin=item.origin or self.origin(Path(str(item))))

        splits = {name: list(map(traced, items)) for name, items in dataset.splits.items()}
        return replace(dataset, splits=splits, pose=self.pose, units=self.units)
