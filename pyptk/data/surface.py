"""Points on a mesh's surface."""

import numpy as np
from numpy.typing import NDArray

from pyptk.cloud import Mesh, PointCloud
from pyptk.errors import DataError


def face_areas(mesh: Mesh) -> NDArray[np.float64]:
    """(F,), doubled. Non-finite faces have none."""
    first, second, third = (mesh.positions[corner] for corner in mesh.faces.T)
    with np.errstate(invalid="ignore", over="ignore"):
        areas = np.linalg.norm(np.cross(second - first, third - first), axis=1)
    areas[~np.isfinite(areas)] = 0
    if not areas.sum() > 0:
        raise DataError("The mesh has no face with an area.")
    return np.asarray(areas)


def sample_surface(mesh: Mesh, count: int, rng: np.random.Generator, *labels: str | None) -> PointCloud:
    """`count` points, uniform by area, with the vertices' fields interpolated. `labels` are the nearest corner's."""
    areas = face_areas(mesh)
    corners = mesh.faces[rng.choice(len(areas), count, p=areas / areas.sum())]
    weights = rng.dirichlet((1, 1, 1), count)
    fields = {name: (weights * values[corners]).sum(1) for name, values in mesh.fields.items()}
    nearest = corners[np.arange(count), weights.argmax(1)]
    fields |= {name: values[nearest] for name, values in mesh.fields.items() if name in labels}
    return PointCloud((weights[..., None] * mesh.positions[corners]).sum(1), fields)
