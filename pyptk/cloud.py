"""Point clouds and meshes in memory."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk.errors import DataError

COLOR_FIELDS = ("red", "green", "blue")
NORMAL_FIELDS = ("nx", "ny", "nz")
LABEL_FIELD = "classification"


@dataclass(eq=False)
class PointCloud:
    """positions: (N, 2 or 3), held as float64. fields: one (N,) array per name."""

    positions: NDArray[np.float64]
    fields: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        try:
            self.positions = np.asarray(self.positions, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise DataError("Positions must be an (N, 2) or (N, 3) array of numbers.") from error
        if self.positions.ndim != 2 or self.positions.shape[1] not in (2, 3):
            raise DataError(f"Positions must have shape (N, 2) or (N, 3), not {self.positions.shape}.")
        self.fields = {name: np.asarray(values) for name, values in self.fields.items()}
        for name, values in self.fields.items():
            if values.shape != (len(self),):
                raise DataError(f"Field '{name}' has shape {values.shape}, but there are {len(self)} points.")

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} points, fields={list(self.fields)})"

    @staticmethod
    def joined(clouds: Iterable["PointCloud"]) -> "PointCloud":
        """One or more clouds with the same fields, end to end."""
        first, *rest = every = list(clouds)
        if not rest:
            return first
        fields = {name: np.concatenate([cloud.fields[name] for cloud in every]) for name in first.fields}
        return PointCloud(np.concatenate([cloud.positions for cloud in every]), fields)

    def select(self, rows: NDArray[Any] | slice) -> "PointCloud":
        """The points that an index array, a mask or a slice picks."""
        return PointCloud(self.positions[rows], {name: values[rows] for name, values in self.fields.items()})

    def finite(self) -> "PointCloud":
        """The points whose coordinates are all finite."""
        finite = np.isfinite(self.positions)
        return self if finite.all() else self.select(np.flatnonzero(finite.all(axis=1)))


@dataclass(eq=False, repr=False)
class Mesh(PointCloud):
    """A cloud of vertices, and faces: (F, 3) indices of each triangle's corners."""

    faces: NDArray[np.int64] = field(kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.faces = np.asarray(self.faces, dtype=np.int64)
        if self.faces.ndim != 2 or self.faces.shape[1] != 3 or self.positions.shape[1] != 3:
            raise DataError("A mesh needs (N, 3) vertices and (F, 3) faces.")
        if self.faces.size and not 0 <= self.faces.min() <= self.faces.max() < len(self):
            raise DataError(f"A face names a vertex that is not among the {len(self)} of the mesh.")
