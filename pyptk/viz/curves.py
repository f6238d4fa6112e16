"""The geometry of a line chart, in the units of its SVG."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pyptk.viz.colors import numbered_color

LEFT, RIGHT, TOP, BOTTOM = 46, 480, 8, 210
_MOST_POINTS = 400

Series = Sequence[tuple[float, float]]


class Line(NamedTuple):
    name: str
    color: str
    points: list[tuple[float, float]]


class Chart(NamedTuple):
    """across, up: the place and the text of each tick."""

    title: str
    lines: list[Line]
    across: list[tuple[float, str]]
    up: list[tuple[float, str]]


def chart(title: str, series: Mapping[str, Series]) -> Chart | None:
    """series: pairs of a step and a value. None if there is nothing to draw."""
    tables = {name: np.array([pair for pair in pairs if math.isfinite(pair[1])]) for name, pairs in series.items()}
    tables = {name: table for name, table in tables.items() if len(table)}
    if not tables:
        return None
    steps, values = np.concatenate(list(tables.values())).T
    across, up = _ticks(0, max(steps.max(), 5)), _ticks(values.min(), values.max())

    def x(step: float) -> float:
        return round(float(np.interp(step, (across[0], across[-1]), (LEFT, RIGHT))), 1)

    def y(value: float) -> float:
        return round(float(np.interp(value, (up[0], up[-1]), (BOTTOM, TOP))), 1)

    lines = []
    for place, (name, table) in enumerate(tables.items()):
        means = (part.mean(0) for part in np.array_split(table, min(len(table), _MOST_POINTS)))
        lines.append(Line(name, numbered_color(place), [(x(step), y(value)) for step, value in means]))
    return Chart(title, lines, [(x(at), f"{at:,.0f}") for at in across], [(y(at), f"{at:.6g}") for at in up])


def _ticks(low: float, high: float) -> list[float]:
    """Two to eight round numbers, from at most `low` to at least `high`."""
    least = (high - low or abs(high) or 1) / 6
    step = next(step for times in (1, 2, 5, 10) if (step := times * 10 ** math.floor(math.log10(least))) >= least)
    first = math.floor(low / step)
    return [step * number for number in range(first, max(math.ceil(high / step), first + 1) + 1)]
