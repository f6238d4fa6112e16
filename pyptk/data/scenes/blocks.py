"""Training data on disk: tiles of voxels, memory-mapped, so that loader workers share them."""

import functools
import json
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from pyptk import ops
from pyptk.data import cache
from pyptk.data.scenes.scene import Scene
from pyptk.data.scenes.spill import Box
from pyptk.data.scenes.survey import NO_CODE
from pyptk.data.scenes.tiles import Tile, TiledScene, Voxelling
from pyptk.data.scenes.variants import Variant

_VERSION = 1
_FEWEST_RECORDS, _MOST_RECORDS = 300_000, 1_500_000
"""In a tile with its halo. A smaller one would be mostly halo."""
_MOST_CACHED_BYTES = 20 << 30
_MOST_OPEN_FILES = 128
_HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
"""Looking half floats up is faster than NumPy's conversion."""
_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4"}


class Block:
    """A tile of voxels in a file. origin: of its positions, from the scene's anchor. counts: of voxels, by code."""

    def __init__(self, path: Path) -> None:
        self._path, arrays = path, _mapped(path)
        self.origin = arrays["origin"].copy()
        self.counts: dict[int, int] = dict(zip(arrays["present"].tolist(), arrays["counts"].tolist(), strict=True))

    def __len__(self) -> int:
        return sum(self.counts.values())

    @property
    def positions(self) -> NDArray[np.float32]:
        return _mapped(self._path)["positions"]

    @property
    def codes(self) -> NDArray[np.int32]:
        return _mapped(self._path)["codes"]

    def features(self, voxels: NDArray[Any]) -> NDArray[np.float32]:
        parts = [_mapped(self._path)[name].take(voxels, axis=0) for name in ("fields", "derived")]
        return np.concatenate([parts[0], _HALVES.take(parts[1].view(np.uint16))], axis=1)

    def with_code(self, code: int) -> NDArray[np.int32]:
        first = sum(count for other, count in self.counts.items() if other < code)
        return _mapped(self._path)["by_code"][first : first + self.counts[code]]

    def column(self, center: NDArray[Any], width: float) -> NDArray[Any]:
        arrays = _mapped(self._path)
        grid = ops.Grid(arrays["cells"], arrays["starts"], arrays["order"], float(arrays["cell"][0]), (0, 0, 0))
        return ops.extract_column(arrays["positions"], grid, center, width)


@functools.lru_cache(_MOST_OPEN_FILES)
def _mapped(path: Path) -> dict[str, NDArray[Any]]:
    """A .safetensors file's arrays. The library's own reader would copy them."""
    data = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int(data[:8].view("<u8")[0])
    return {
        name: data[start:][slice(*entry["data_offsets"])].view(_TYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in json.loads(data[8:start].tobytes()).items()
    }


def blocks_of(scene: Scene, voxelling: Voxelling, *, most_voxels: int, variant: Variant | None) -> list[Block]:
    """The scene, or that variant of it. Of a larger one, the tiles that are richest in rare classes."""
    root = cache.cache_folder() / "scenes"
    folder = root / cache.key(
        _VERSION, scene.survey.content, scene.label_field, voxelling, voxelling.feature_names, most_voxels, variant
    )
    cache.build_once(folder, functools.partial(_fill, scene, voxelling, most_voxels, variant))
    cache.trim(root, _MOST_CACHED_BYTES, just_used=folder)
    return [Block(path) for path in sorted(folder.iterdir())]


def _fill(scene: Scene, voxelling: Voxelling, most_voxels: int, variant: Variant | None, folder: Path) -> None:
    with closing(TiledScene(scene, voxelling, folder, variant)) as tiled:
        whole = tiled.own_records <= most_voxels
        boxes = tiled.boxes(_MOST_RECORDS if whole else min(_MOST_RECORDS, max(most_voxels // 2, _FEWEST_RECORDS)))
        for number, box in enumerate(boxes if whole else _richest(tiled, boxes, most_voxels)):
            _save(tiled.tile(box), voxelling, folder / f"{number:05}.safetensors")


def _richest(tiled: TiledScene, boxes: list[Box], most_voxels: int) -> list[Box]:
    """Each in turn, the box that adds most, for its size, to the classes of which least has been taken."""
    counters: list[Counter[int]] = [Counter() for _ in boxes]
    for counter, box in zip(counters, boxes, strict=True):
        for codes, counts in (np.unique(piece, return_counts=True) for piece in tiled.codes(box)):
            counter.update(dict(zip(codes.tolist(), counts.tolist(), strict=True)))
    present = sorted({code for counter in counters for code in counter} - {NO_CODE})
    table = np.array([[counter[code] for code in present] for counter in counters], float)
    sizes, taken = np.array([counter.total() for counter in counters]), np.zeros(len(present))
    chosen: list[int] = []
    while len(chosen) < len(boxes) and sizes[chosen].sum() < most_voxels:
        gains = (np.log1p(taken + table) - np.log1p(taken)).sum(1) / np.sqrt(sizes)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        taken += table[chosen[-1]]
    return [boxes[place] for place in chosen]


def _save(tile: Tile, voxelling: Voxelling, path: Path) -> None:
    origin = np.median(tile.positions[tile.own], axis=0)  # No stray may cost the others their precision.
    cell, fields = voxelling.column / 8, len(voxelling.fields)
    positions, codes = (tile.positions[tile.own] - origin).astype(np.float32), tile.codes[tile.own]
    grid = ops.occupancy_grid(positions, cell, origin=(0, 0, 0))
    present, counts = np.unique(codes, return_counts=True)
    arrays: dict[str, Any] = {
        "positions": positions,
        "fields": np.ascontiguousarray(tile.features[tile.own, :fields]),
        "derived": np.ascontiguousarray(tile.features[tile.own, fields:], np.float16),
        "codes": codes,
        "origin": origin,
        "cell": np.array([cell]),
        "present": present,
        "counts": counts,
        "by_code": np.argsort(codes, kind="stable").astype(np.int32),
        **dict(zip(("cells", "starts", "order"), grid, strict=False)),
    }
    path.write_bytes(safetensors.numpy.save(arrays))
