"""Checkpoints of the widely used PyTorch PointNet++ (yanx27). Widths are read from them; radii are not stored."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from pyptk.cloud import COLOR_FIELDS, NORMAL_FIELDS
from pyptk.contracts.card import Feature
from pyptk.contracts.imported import Converted, Foreign
from pyptk.errors import DataError

_Balls = Sequence[Sequence[tuple[float, int]]]
"""For each level and scale, its radius and size."""

_SINGLE_SCALE = [[(0.2, 32)], [(0.4, 64)]]
_MULTI_SCALE = [[(0.1, 16), (0.2, 32), (0.4, 128)], [(0.2, 32), (0.4, 64), (0.8, 128)]]
_MULTI_SCALE_PARTS = [[(0.1, 32), (0.2, 64), (0.4, 128)], [(0.4, 64), (0.8, 128)]]
_SCENE_RADII = (0.1, 0.2, 0.4, 0.8)
_NORM_STATE = ("weight", "bias", "running_mean", "running_var", "num_batches_tracked")
_ROOM_FEATURES = ("room_height", *COLOR_FIELDS, "room_x", "room_y", "room_z")


def single_scale(foreign: Foreign) -> Converted | None:
    return _classifier(foreign, _SINGLE_SCALE) if {"fc3.bias", "sa1.mlp_convs.0.bias"} <= foreign.state.keys() else None


def multi_scale(foreign: Foreign) -> Converted | None:
    return (
        _classifier(foreign, _MULTI_SCALE) if {"fc3.bias", "sa1.conv_blocks.0.0.bias"} <= foreign.state.keys() else None
    )


def part_segmenter(foreign: Foreign) -> Converted | None:
    if "fp1.mlp_convs.0.bias" not in foreign.state or "fp4.mlp_convs.0.bias" in foreign.state:
        return None
    taken = _Taking(foreign.state)
    settings = taken.encoder(_MULTI_SCALE_PARTS if taken.multi_scale else _SINGLE_SCALE) | taken.decoder(3)
    return _for_objects(foreign, taken, settings | {"positions": True, "category": True}, 6, {50: "shapenetpart"})


def segmenter(foreign: Foreign) -> Converted | None:
    if "fp4.mlp_convs.0.bias" not in foreign.state:
        return None
    taken = _Taking(foreign.state)
    balls = [[(radius / 2, 16), (radius, 32)] if taken.multi_scale else [(radius, 32)] for radius in _SCENE_RADII]
    settings = taken.encoder(balls) | taken.decoder(4) | {"positions": True}
    for name in [name for name in taken.weights if name.startswith("encoder.0.") and name.endswith(".0.weight")]:
        if (weight := taken.weights[name]).shape[1] != 5 + len(_ROOM_FEATURES):
            raise DataError(f"The published network has 9 features, and this one {weight.shape[1] - 3}.")
        # Its third coordinate is from the floor, and ours from the column's middle, so that is a feature of its own.
        taken.weights[name] = torch.cat([weight[:, :5], torch.zeros_like(weight[:, :1]), weight[:, 5:]], dim=1)
    outputs = len(taken.weights["head.bias"])
    return Converted(
        weights=taken.finished(),
        settings=settings,
        outputs=outputs,
        features={"rgb": [Feature(name=name) for name in _ROOM_FEATURES]},
        dataset="s3dis" if foreign.benchmark and outputs == 13 else None,
        samples={"column": 1, "voxel": 0.001, "points": 4096, "step": None},
    )


def _classifier(foreign: Foreign, balls: _Balls) -> Converted:
    taken = _Taking(foreign.state)
    settings = taken.encoder(balls)
    settings["head_widths"] = [taken.layer(f"fc{n + 1}", f"bn{n + 1}", "dense", 4 * n + 1) for n in range(2)]
    taken.layer("fc3", None, "head")
    return _for_objects(foreign, taken, settings, 3, {40: "modelnet40", 10: "modelnet10"})


def _for_objects(
    foreign: Foreign, taken: "_Taking", settings: dict[str, Any], coordinates: int, datasets: Mapping[int, str]
) -> Converted:
    """coordinates: how many of the first layer's inputs are those."""
    extra, outputs = taken.weights["encoder.0.mlps.0.0.weight"].shape[1] - coordinates, len(taken.weights["head.bias"])
    if extra not in (0, len(NORMAL_FIELDS)):
        raise DataError(f"The published network has no features or normals, and this one has {extra}.")
    return Converted(
        weights=taken.finished(),
        settings=settings,
        outputs=outputs,
        features={"normals": [Feature(name=name) for name in NORMAL_FIELDS]} if extra else {"none": []},
        dataset=datasets.get(outputs) if foreign.benchmark else None,
        up="y",
    )


class _Taking:
    """Moves tensors from their names to ours. Each method returns the settings that it found."""

    def __init__(self, state: Mapping[str, Tensor]) -> None:
        self._left, self.weights = dict(state), dict[str, Tensor]()
        self.multi_scale = "sa1.conv_blocks.0.0.bias" in state

    def finished(self) -> dict[str, Tensor]:
        """With what was not expected, which is then refused."""
        return self.weights | self._left

    def layer(self, linear: str, norm: str | None, home: str, place: int | None = None) -> int:
        ours = home if place is None else f"{home}.{place}"
        self.weights[f"{ours}.weight"] = self._left.pop(f"{linear}.weight").flatten(1)
        self.weights[f"{ours}.bias"] = self._left.pop(f"{linear}.bias")
        for name in _NORM_STATE if norm and place is not None else ():
            self._left.setdefault(f"{norm}.num_batches_tracked", torch.tensor(0))
            self.weights[f"{home}.{(place or 0) + 1}.{name}"] = self._left.pop(f"{norm}.{name}")
        return len(self.weights[f"{ours}.bias"])

    def _mlp(self, linears: str, norms: str, home: str, rotation: int = 0) -> list[int]:
        """rotation: how many of the first layer's inputs go from their end to our start."""
        depths = itertools.takewhile(lambda depth: f"{linears}.{depth}.bias" in self._left, itertools.count())
        widths = [self.layer(f"{linears}.{depth}", f"{norms}.{depth}", home, 3 * depth) for depth in depths]
        self.weights[f"{home}.0.weight"] = self.weights[f"{home}.0.weight"].roll(rotation, dims=1)
        return widths

    def encoder(self, balls: _Balls) -> dict[str, Any]:
        scales = []
        for level, sizes in enumerate(balls):
            theirs, found = f"sa{level + 1}", []
            for scale, ball in enumerate(sizes):
                names = (f"conv_blocks.{scale}", f"bn_blocks.{scale}") if self.multi_scale else ("mlp_convs", "mlp_bns")
                home = f"encoder.{level}.mlps.{scale}"
                found.append(
                    (*ball, self._mlp(f"{theirs}.{names[0]}", f"{theirs}.{names[1]}", home, 3 * self.multi_scale))
                )
            scales.append(found)
        if len(balls) > 2:
            return {"scales": scales}
        return {"scales": scales, "global_widths": self._mlp("sa3.mlp_convs", "sa3.mlp_bns", "overall.mlps.0")}

    def decoder(self, levels: int) -> dict[str, Any]:
        """Theirs joins the skip and the interpolated features in the other order."""
        coarsest = "overall" if levels == 3 else f"encoder.{levels - 1}"
        lasts = [name for name in self.weights if name.startswith(coarsest) and name.endswith(".7.bias")]
        coarse, widths = sum(len(self.weights[name]) for name in lasts), []
        for name in (f"fp{level}" for level in range(levels, 0, -1)):
            widths.append(self._mlp(f"{name}.mlp_convs", f"{name}.mlp_bns", f"decoder.{name}.mlp", coarse))
            coarse = widths[-1][-1]
        head = [self.layer("conv1", "bn1", "dense", 0)]
        self.layer("conv2", None, "head")
        return {"decoder_widths": widths, "head_widths": head}
