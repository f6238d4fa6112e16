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

_VERSION = 1
_MOST_RECORDS = 1_500_000
_MOST_CACHED_BYTES = 20 << 30
_TYPES = {"F64": "<f8", "F32": "<f4", "I64": "<i8", "I32": "<i4"}


class Block:
    """positions: (V, 3) from `origin`, which is from the scene's anchor. features: (V, F). codes: (V,)."""

    def __init__(self, path: Path) -> None:
        self._path = path
        data = np.asarray(np.memmap(path, mode="r"))
        start = 8 + int(data[:8].view("<u8")[0])
        arrays = {
            name: data[start:][slice(*entry["data_offsets"])].view(_TYPES[entry["dtype"]]).reshape(entry["shape"])
            for name, entry in json.loads(data[8:start].tobytes()).items()
        }
        self.positions, self.features, self.codes = arrays["positions"], arrays["features"], arrays["codes"]
        self.origin = arrays["origin"]
        self.grid = ops.Grid(arrays["cells"], arrays["starts"], arrays["order"], float(arrays["cell"][0]), (0, 0, 0))
        pieces = np.split(arrays["by_code"], np.cumsum(arrays["counts"])[:-1])
        self.by_code: dict[int, NDArray[Any]] = dict(zip(arrays["present"].tolist(), pieces, strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, (self._path,)


def blocks_of(scene: Scene, voxelling: Voxelling, *, most_voxels: int, share: float) -> list[Block]:
    """The scene, thinned to that share of its points. Of a larger one, the tiles that are richest in rare classes."""
    root = cache.cache_folder() / "scenes"
    folder = root / cache.key(_VERSION, scene.survey.content, scene.label_field, voxelling, most_voxels, share)
    cache.build_once(folder, functools.partial(_fill, scene, voxelling, most_voxels, share))
    cache.trim(root, _MOST_CACHED_BYTES, just_used=folder)
    return [Block(path) for path in sorted(folder.iterdir())]


def _fill(scene: Scene, voxelling: Voxelling, most_voxels: int, share: float, folder: Path) -> None:
    with closing(TiledScene(scene, voxelling, folder, share)) as tiled:
        whole = tiled.own_records <= most_voxels
        boxes = tiled.boxes(_MOST_RECORDS if whole else min(_MOST_RECORDS, most_voxels // 2))
        for number, box in enumerate(boxes if whole else _richest(tiled, boxes, most_voxels)):
            _save(tiled.tile(box), voxelling.column / 8, folder / f"{number:05}.safetensors")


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


def _save(tile: Tile, cell: float, path: Path) -> None:
    origin = tile.positions[tile.own][0]
    positions, codes = (tile.positions[tile.own] - origin).astype(np.float32), tile.codes[tile.own]
    grid = ops.occupancy_grid(positions, cell, origin=(0, 0, 0))
    present, counts = np.unique(codes, return_counts=True)
    arrays = {
        "positions": positions,
        "features": tile.features[tile.own],
        "codes": codes,
        "origin": origin,
        "cell": np.array([cell]),
        "present": present,
        "counts": counts,
        "by_code": np.argsort(codes, kind="stable").astype(np.int32),
        **dict(zip(("cells", "starts", "order"), grid, strict=False)),
    }
    path.write_bytes(safetensors.numpy.save(arrays))
