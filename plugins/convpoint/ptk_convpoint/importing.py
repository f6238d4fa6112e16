"""The author's state dicts. Each convolution `cvX` there has a batch norm `bnX`, and the last layer is `fcout`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from pyptk.cloud import COLOR_FIELDS
from pyptk.contracts.card import Feature
from pyptk.contracts.imported import Converted, Foreign
from pyptk.errors import DataError, UsageError

State = Mapping[str, Tensor]

_S3DIS_ORDER = "clutter ceiling floor wall beam column door window table chair sofa bookcase board"
_SCENES = {13: "s3dis", 8: "semantic3d", 10: "npm3d"}
_LARGE = [f"cv{level}" for level in range(7)] + [f"cv{level}d" for level in range(6)]
_SMALL = {f"cv{level + 2}": f"cv{level}" for level in range(5)}
_SMALL |= {f"cv{level + 2}d": f"cv{level}d" for level in range(4)} | {"cv1d": "out"}
_COLOR = [Feature(name=name, mean=0.5) for name in COLOR_FIELDS]
_REFLECTANCE = [Feature(name="raw_reflectance", mean=127.5, scale=255)]


def classifier(foreign: Foreign) -> Converted | None:
    state = foreign.state
    if "cv5.centers" not in state or "cv1d.centers" in state:
        return None
    return _for_objects(
        foreign, {f"cv{level}": f"cv{level}" for level in range(1, 6)}, {40: "modelnet40", 10: "modelnet10"}
    )


def part_segmenter(foreign: Foreign) -> Converted | None:
    if "cv1d.centers" not in foreign.state or "cv0.centers" in foreign.state:
        return None
    return _for_objects(foreign, _SMALL, {50: "shapenetpart"})


def segmenter(foreign: Foreign) -> Converted | None:
    if "cv0.centers" not in foreign.state:
        return None
    return _for_scenes(foreign, _large(foreign.state, _kept(foreign)), foreign.state, fed_something=False)


def fusion(foreign: Foreign) -> Converted | None:
    if "cv2.centers" not in foreign.state or "cv3.centers" in foreign.state:
        return None
    if foreign.parts.keys() != {"color", "geometry"}:
        raise UsageError("A fusion builds on two networks. Add --part color=FILE --part geometry=FILE.")
    weights = _renamed(foreign.state, {"cv1": "0", "cv2": "1"})
    outputs, width = weights["head.weight"].shape
    # The author's layer gives the result itself. Ours corrects the sum of the two networks' logits.
    added = torch.eye(outputs).repeat(1, 2)
    weights["head.weight"] = weights["head.weight"] - torch.nn.functional.pad(added, (width - 2 * outputs, 0))
    for name, state in foreign.parts.items():
        weights |= {f"{name}.{key}": value for key, value in _large(state, slice(None)).items()}
    kept = _kept(foreign)
    weights |= {name: weights[name][kept] for name in ("head.weight", "head.bias")}
    converted = _for_scenes(foreign, weights, foreign.parts["color"], fed_something=True)
    return replace(converted, settings={"unused_outputs": kept.start})


def _for_objects(foreign: Foreign, names: Mapping[str, str], datasets: Mapping[int, str]) -> Converted:
    weights = _renamed(foreign.state, names)
    first = f"blocks.{next(iter(names.values()))}.layer"
    outputs, dim = len(weights["head.bias"]), len(weights[f"{first}.centers"])
    if (channels := len(weights[f"{first}.weight"])) != 1:
        raise DataError(f"The published network is fed ones, and this one has {channels} input channels.")
    return Converted(
        weights=weights,
        settings={},
        outputs=outputs,
        features={"none": []},
        dim=dim,
        dataset=datasets.get(outputs) if foreign.benchmark and dim == 3 else None,
        up="y" if dim == 3 else "z",
    )


def _kept(foreign: Foreign) -> slice:
    """Paris-Lille-3D's first output is for unlabelled points, and is no class."""
    return slice(int(foreign.benchmark and _SCENES.get(len(foreign.state["fcout.bias"])) == "npm3d"), None)


def _for_scenes(foreign: Foreign, weights: dict[str, Tensor], base: State, *, fed_something: bool) -> Converted:
    dataset = _SCENES.get(len(foreign.state["fcout.bias"])) if foreign.benchmark else None
    features: dict[str, Sequence[Feature]] = {"rgb": _COLOR}
    if len(base["cv0.weight"]) == 1:
        features = {} if fed_something else {"none": []}
        features |= {"reflectance": _REFLECTANCE} if fed_something or dataset in (None, "npm3d") else {}
    return Converted(
        weights=weights,
        settings={},
        outputs=len(weights["head.bias"]),
        features=features,
        dataset=dataset,
        order=_S3DIS_ORDER.split() if dataset == "s3dis" else (),
    )


def _large(state: State, outputs: slice) -> dict[str, Tensor]:
    weights = _renamed(state, {name: name for name in _LARGE})
    return weights | {name: weights[name][outputs] for name in ("head.weight", "head.bias")}


def _renamed(state: State, names: Mapping[str, str]) -> dict[str, Any]:
    """A key that is not expected stays as it is, and so is refused when the weights are loaded."""
    homes = {"fcout": "head"}
    for theirs, ours in names.items():
        homes |= {theirs: f"blocks.{ours}.layer", theirs.replace("cv", "bn"): f"blocks.{ours}.norm"}
    split = ((*key.partition("."), value) for key, value in state.items())
    weights = {homes.get(module, module) + dot + rest: value for module, dot, rest, value in split}
    return {f"blocks.{ours}.norm.num_batches_tracked": torch.tensor(0) for ours in names.values()} | weights
