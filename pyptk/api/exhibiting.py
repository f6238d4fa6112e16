"""From files, and what a model makes of them, to an exhibit."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyptk import io
from pyptk.cloud import LABEL_FIELD, Mesh, PointCloud
from pyptk.contracts import progress
from pyptk.contracts.dataset import Item
from pyptk.data.scenes.scene import has_position
from pyptk.data.sources import naming, read_source
from pyptk.data.surface import sample_surface
from pyptk.data.thinning import Thinner
from pyptk.errors import DataError, unknown_name
from pyptk.io.columns import find_field
from pyptk.viz.arrangement import arranged
from pyptk.viz.exhibit import CONFIDENCE, PREDICTION, Exhibit

if TYPE_CHECKING:
    from pyptk.engine.predictor import Predictor


_MESH_POINTS = 200_000
_METRES_PER_DEGREE = 111_200
AXES = {"x": [2, 3, 1], "y": [1, -3, 2], "z": [1, 2, 3], "-x": [3, 2, -1], "-y": [1, 3, -2], "-z": [1, -2, -3]}
"""The signed axes, from 1, that become x, y and z."""


class _Part(NamedTuple):
    cloud: PointCloud
    total: int
    frame: io.Frame


def exhibit_of(
    items: Sequence[Item],
    predictor: "Predictor | None",
    most: int,
    up: str | None,
    label_field: str | None,
    apart: bool | None,
    options: dict[str, Any],
) -> Exhibit:
    known = predictor and predictor.card.data
    learned = label_field or (known.samples.get("label_field") if known else None)
    answers: Iterable[Any] = [None] * len(items)
    if predictor:
        answers = predictor.predict_each(
            (item.source for item in items), up=up if up and "-" not in up else None, **options
        )
    parts = []
    with progress.track("Reading", len(items)) as advance:
        for item, answer in zip(items, answers, strict=True):
            if isinstance(answer, DataError):
                raise answer
            with naming(item):
                said = _per_point(answer, predictor.classes) if predictor else {}
                part = _thinned(item, said, most // len(items))
                if found := learned and find_field(part.cloud.fields, learned):
                    part.cloud.fields[LABEL_FIELD] = part.cloud.fields.pop(found)
                elif label_field:
                    raise DataError(unknown_name("field", label_field, part.cloud.fields))
            parts.append(part)
            advance(1)

    axes = [up or _usual_up(item, predictor) for item in items]
    filled = [place for place, part in enumerate(parts) if len(part.cloud)]
    if not filled:
        raise DataError(f"{items[0]}: there is no point with a position to show.")
    items, parts, axes = ([each[place] for place in filled] for each in (items, parts, axes))  # type: ignore[assignment]
    standing = [_standing(part, axis) for part, axis in zip(parts, axes, strict=True)]
    heights = [points[:, -1] / (part.frame.metres or (1, 1))[1] for points, part in zip(standing, parts, strict=True)]
    names = dict.fromkeys(name for part in parts for name in part.cloud.fields)
    short = [Path(str(item)).name for item in items]
    return Exhibit(
        arranged(standing, True if apart is None and all(map(_is_rendered, items)) else apart),
        np.concatenate(heights),
        {
            name: np.concatenate(
                [part.cloud.fields.get(name, np.broadcast_to(np.nan, len(part.cloud))) for part in parts]
            )
            for name in names
        },
        np.repeat(np.arange(len(parts)), [len(part.cloud) for part in parts]),
        short if len(set(short)) == len(short) else list(map(str, items)),
        sum(part.total for part in parts),
        asprs=not learned and any(part.frame.asprs for part in parts),
        classes=known.classes if known else (),
        names_objects=bool(predictor and not predictor.labels_points),
    )


def _per_point(answer: Any, classes: list[str]) -> dict[str, Any]:
    """The fields PREDICTION and CONFIDENCE: each an array for all points, one value, or pairs of rows and a value."""
    if hasattr(answer, "labels"):
        return {PREDICTION: answer.labels, CONFIDENCE: answer.confidence}
    found = [(one.indices, one) for one in answer] if isinstance(answer, list) else [(slice(None), answer)]
    return {
        PREDICTION: [(slice(None), -1), *((rows, classes.index(one.label)) for rows, one in found)],
        CONFIDENCE: [(rows, one.confidence) for rows, one in found],
    }


def _thinned(item: Item, said: dict[str, Any], most: int) -> _Part:
    path = Path(item.source) if isinstance(item.source, str | os.PathLike) else None
    whole = not path or io.has_faces(path) or any(isinstance(values, list) for values in said.values())
    chunks: Iterator[PointCloud] = io.chunks(path) if path and not whole else iter([read_source(item.source)])
    thinner, total = Thinner(most), 0
    for chunk in chunks:
        fields = {name: values for name, values in chunk.fields.items() if values.dtype.kind in "fiu"}
        for name, values in said.items():
            fields[name] = _spread(values, len(chunk)) if isinstance(values, list) else values[total:][: len(chunk)]
        cloud = PointCloud(chunk.positions, fields)
        if isinstance(chunk, Mesh):
            mesh, rng = Mesh(chunk.positions, fields, faces=chunk.faces), np.random.default_rng(0)
            cloud = sample_surface(mesh, min(most, _MESH_POINTS), rng, *fields)
        else:
            total += len(chunk)
        placed = has_position(cloud.positions)
        thinner.add(cloud if placed.all() else cloud.select(placed))
    return _Part(thinner.cloud(), total, io.frame(path) if path else io.Frame())


def _spread(pairs: Iterable[tuple[Any, float]], size: int) -> NDArray[np.float32]:
    values = np.zeros(size, np.float32)
    for rows, value in pairs:
        values[rows] = value
    return values


def _usual_up(item: Item, predictor: "Predictor | None") -> str:
    path = Path(item.source) if isinstance(item.source, str | os.PathLike) else None
    is_mesh = io.has_faces(path) if path else isinstance(item.source, Mesh)
    if _is_rendered(item):
        return "-y"
    if not predictor:
        return "y" if path and path.suffix.lower() in (".glb", ".gltf") else "z"
    known = predictor.card.data
    return known.mesh_up if is_mesh else "-y" if known.samples.get("partial") else known.up


def _is_rendered(item: Item) -> bool:
    """Whether it is a view of `ptk render`, and so in a camera's frame of its own."""
    folders = item.source.absolute().parents[:3] if isinstance(item.source, Path) else ()
    return any((folder / io.VIEWS_MANIFEST).is_file() for folder in folders)


def _standing(part: _Part, up: str) -> NDArray[np.float64]:
    """In one unit, and with z up."""
    points = part.cloud.positions
    if points.shape[1] == 2:
        return points
    across, upward = part.frame.metres or (1, 1)
    scales = np.array([across, across, upward])
    if part.frame.degrees:
        scales = np.array([math.cos(math.radians(round(points[0, 1]))), 1, 1 / _METRES_PER_DEGREE]) * _METRES_PER_DEGREE
    return np.asarray((points * scales)[:, np.abs(AXES[up]) - 1] * np.sign(AXES[up]))
