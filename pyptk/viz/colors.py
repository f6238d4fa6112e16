"""Colours for classes and for numbers."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from pyptk.contracts.card import Class


class Key(NamedTuple):
    """An entry of a legend. color: as #rrggbb."""

    name: str
    color: str


NO_VALUE = Key("none", "#c9ccd1")
RIGHT, WRONG, NOT_SCORED = Key("right", "#9db8c9"), Key("wrong", "#e0115f"), Key("not scored", "#ece9e2")
RAMP = ("#3b2a78", "#2d6aa3", "#1fa49a", "#7fcf5b", "#fbe64b")

# The names are those of LAS 1.4. It prescribes no colours, so these are the customary ones.
_ASPRS = {
    0: Key("never classified", "#d5d7db"),
    1: Key("unclassified", "#a3a7b5"),
    2: Key("ground", "#d2ae7c"),
    3: Key("low vegetation", "#c3e06a"),
    4: Key("medium vegetation", "#6fc04f"),
    5: Key("high vegetation", "#2b8a4b"),
    6: Key("building", "#e4573d"),
    7: Key("low noise", "#e83ec8"),
    8: Key("model key point", "#8c5a2b"),
    9: Key("water", "#3b8ee0"),
    10: Key("rail", "#7d4fb3"),
    11: Key("road surface", "#565a63"),
    12: Key("overlap", "#f3d9a4"),
    13: Key("wire guard", "#f7e017"),
    14: Key("wire conductor", "#f9a11b"),
    15: Key("transmission tower", "#b0205f"),
    16: Key("wire connector", "#19c9d6"),
    17: Key("bridge deck", "#5f6fd9"),
    18: Key("high noise", "#ff8ae2"),
    19: Key("overhead structure", "#167d86"),
    20: Key("ignored ground", "#a08a6c"),
    21: Key("snow", "#dff1fb"),
    22: Key("temporal exclusion", "#7a7a2e"),
}
_DISTINCT = (
    "#4b8fd6",
    "#f29a38",
    "#4fb565",
    "#e25454",
    "#9d77d1",
    "#35bfc4",
    "#ee86c0",
    "#d6cb3c",
    "#a5734f",
    "#33559c",
)
_GOLDEN_TURN = 0.381966
_CLIPPED = 0.01


@dataclass(frozen=True)
class Coloring:
    """colors: (N, 3) bytes. With `keys`, groups: (N,), each point's. span: the values at the ends of the RAMP."""

    colors: NDArray[np.uint8]
    keys: Sequence[Key] = ()
    groups: NDArray[Any] | None = None
    span: tuple[float, float] | None = None


def code_key(code: int, classes: Sequence[Class] = (), *, asprs: bool = False) -> Key:
    """A code has the same colour in every file. The user's name for it wins over that of LAS."""
    usual = _ASPRS.get(code) if asprs else None
    names = {one.name for one in classes if str(code) in one.codes and one.name != str(code)}
    name = names.pop() if len(names) == 1 else usual and usual.name
    return Key(f"{code} {name}" if name else str(code), usual.color if usual else numbered_color(code))


def class_keys(classes: Sequence[Class], *, asprs: bool) -> list[Key]:
    """For the outputs of a model that labels points."""
    if asprs:
        return [code_key(int(one.codes[0]), classes, asprs=True) for one in classes]
    return [Key(one.name, numbered_color(int(one.codes[0]))) for one in classes]


def numbered_color(number: int) -> str:
    if 0 <= number < len(_DISTINCT):
        return _DISTINCT[number]
    shares = colorsys.hsv_to_rgb(number * _GOLDEN_TURN % 1, (0.45, 0.8)[number % 2], (0.95, 0.8, 0.62)[number % 3])
    return "#" + bytes(round(255 * share) for share in shares).hex()


def by_group(groups: NDArray[Any], keys: Sequence[Key]) -> Coloring:
    """groups: (N,) places among the keys, -1 being the last. Keys that no point has are left out."""
    groups = groups % len(keys)
    used = np.bincount(groups, minlength=len(keys)) > 0
    colors = _bytes([key.color for key in keys]).take(groups, axis=0)
    return Coloring(colors, [key for key, has in zip(keys, used, strict=True) if has], (used.cumsum() - 1)[groups])


def by_error(truth: NDArray[Any], predicted: NDArray[Any]) -> Coloring:
    """Negative values are not scored."""
    return by_group(np.where((truth < 0) | (predicted < 0), 2, truth != predicted), (RIGHT, WRONG, NOT_SCORED))


def by_value(values: NDArray[Any], span: tuple[float, float] | None = None) -> Coloring:
    """Along the RAMP. By default the extremes share its ends, so that a stray value does not flatten the rest."""
    values = values.astype(np.float64)
    known = np.isfinite(values)
    span = span or _usual_span(values[known])
    places = np.where(known, 255 * ((values - span[0]) / (span[1] - span[0] or 1)).clip(0, 1), 256).astype(np.intp)
    return Coloring(np.vstack([ramp(256), _bytes([NO_VALUE.color])]).take(places, axis=0), span=span)


def _usual_span(values: NDArray[np.float64]) -> tuple[float, float]:
    low, high = np.quantile(values if len(values) else [0], (_CLIPPED, 1 - _CLIPPED))
    return (float(low), float(high)) if low < high else (values.min(initial=low), values.max(initial=high))


def ramp(steps: int) -> NDArray[np.uint8]:
    """(steps, 3)"""
    places = np.linspace(0, len(RAMP) - 1, steps)
    return np.column_stack([np.interp(places, range(len(RAMP)), channel) for channel in _bytes(RAMP).T]).astype("u1")


def _bytes(colors: Sequence[str]) -> NDArray[np.uint8]:
    return np.array([ImageColor.getrgb(color) for color in colors], np.uint8)
