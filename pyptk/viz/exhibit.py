"""Clouds that are ready to be looked at, and the ways to colour them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk.cloud import COLOR_FIELDS, LABEL_FIELD
from pyptk.contracts.card import Class
from pyptk.data.features import unit_colors
from pyptk.errors import UsageError, unknown_name
from pyptk.io.columns import find_field, plain_name
from pyptk.viz import colors
from pyptk.viz.colors import Coloring, Key

PREDICTION, CONFIDENCE = "prediction", "confidence"
_MOST_FIELD_KEYS, _MOST_CLASS_KEYS = 20, 256


@dataclass(frozen=True)
class Exhibit:
    """points: (N, D), z up, around the origin. heights: (N,), as in the files. sources: (N,) places among `names`.

    fields: (N,) each, NaN where a file lacks one. total: the points before thinning.
    classes: the model's. If it names objects, PREDICTION holds places among them, and otherwise codes.
    """

    points: NDArray[np.float32]
    heights: NDArray[np.float64]
    fields: dict[str, NDArray[Any]]
    sources: NDArray[Any]
    names: Sequence[str]
    total: int
    asprs: bool = False
    classes: Sequence[Class] = ()
    names_objects: bool = False

    @property
    def title(self) -> str:
        return self.names[0] if len(self.names) == 1 else f"{len(self.names):,} files"

    @property
    def size(self) -> str:
        thinned = f"{len(self.points):,} of " if len(self.points) < self.total else ""
        return f"{thinned}{max(self.total, len(self.points)):,} points"

    @cached_property
    def colorings(self) -> dict[str, Callable[[], Coloring]]:
        """By name. The first is the default."""
        fields = self.fields
        labelled = LABEL_FIELD in fields and _codes(fields[LABEL_FIELD], _MOST_CLASS_KEYS) is not None
        predicted = PREDICTION in fields and _codes(fields[PREDICTION], _MOST_CLASS_KEYS) is not None
        colored = fields.keys() >= set(COLOR_FIELDS) and any(np.nan_to_num(fields[name]).any() for name in COLOR_FIELDS)
        varied = labelled and np.ptp(np.nan_to_num(fields[LABEL_FIELD])) > 0
        ways: dict[str, tuple[bool, Callable[[], Coloring]]] = {
            "prediction": (predicted, self._by_object if self.names_objects else partial(self._by_class, PREDICTION)),
            "class": (labelled, partial(self._by_class, LABEL_FIELD)),
            "error": (predicted and labelled and not self.names_objects, self._by_error),
            "confidence": (CONFIDENCE in fields, self._by_confidence),
            "rgb": (colored, self._by_rgb),
            "height": (True, partial(colors.by_value, self.heights)),
            "file": (len(self.names) > 1, partial(self._by_name, self.sources, self.names)),
        }
        offered = {name: way for name, (possible, way) in ways.items() if possible}
        if labelled and not varied:
            offered["class"] = offered.pop("class")
        used = {LABEL_FIELD * labelled, PREDICTION * predicted, CONFIDENCE}
        for name in (name for name in fields if name not in used):
            offered[f"{name} (field)" if name in offered else name] = partial(self._by_field, name)
        return offered

    def chosen(self, asked: str | None) -> str:
        """The name of the colouring that the user means."""
        if asked is None:
            return next(iter(self.colorings))
        meant = {LABEL_FIELD: "class", "color": "rgb", "colour": "rgb", "z": "height", "elevation": "height"}
        plain = plain_name(asked)
        for name in (asked, plain, meant.get(plain), find_field(self.colorings, asked)):
            if name and name in self.colorings:
                return name
        if plain in ("prediction", "error", "confidence") and PREDICTION not in self.fields:
            raise UsageError(f"--color {plain} needs --model, or a file from: ptk predict --field prediction")
        raise UsageError(unknown_name("colouring", asked, self.colorings))

    def grouping(self) -> Coloring | None:
        """What can be hidden under a colouring that has no legend of its own."""
        return next(
            (self.colorings[name]() for name in ("prediction", "class", "file") if name in self.colorings), None
        )

    def _by_class(self, field: str) -> Coloring:
        return _by_code(self.fields[field], partial(colors.code_key, classes=self.classes, asprs=self.asprs))

    def _by_object(self) -> Coloring:
        return self._by_name(self.fields[PREDICTION].astype(np.intp), [one.name for one in self.classes])

    def _by_name(self, places: NDArray[Any], names: Sequence[str]) -> Coloring:
        keys = [Key(name, colors.numbered_color(place)) for place, name in enumerate(names)]
        return colors.by_group(places, [*keys, colors.NO_VALUE])

    def _by_error(self) -> Coloring:
        truth, predicted = (np.nan_to_num(self.fields[name], nan=-1) for name in (LABEL_FIELD, PREDICTION))
        written = np.full(len(truth), -1) if self.classes else truth
        for one in self.classes:
            written[np.isin(truth, list(map(int, one.codes)))] = int(one.codes[0])
        return colors.by_error(written, predicted)

    def _by_confidence(self) -> Coloring:
        values = self.fields[CONFIDENCE]
        return colors.by_value(np.where(values == 0, np.nan, values), None if (values > 1).any() else (0, 1))

    def _by_rgb(self) -> Coloring:
        shares = np.array([self.fields[name] for name in COLOR_FIELDS], np.float32)
        for rows in np.split(np.arange(len(self.points)), np.flatnonzero(np.diff(self.sources)) + 1):
            shares[:, rows] = unit_colors(list(shares[:, rows]))  # Each file has its own depth.
        return Coloring((255 * np.nan_to_num(shares.T, nan=0.8).clip(0, 1)).round().astype(np.uint8))

    def _by_field(self, name: str) -> Coloring:
        values = self.fields[name]
        return (
            colors.by_value(values) if _codes(values, _MOST_FIELD_KEYS) is None else _by_code(values, colors.code_key)
        )


def _codes(values: NDArray[Any], most: int) -> NDArray[Any] | None:
    """The distinct values, if they are few and whole."""
    distinct = np.unique(values)
    distinct = distinct[np.isfinite(distinct)]
    return distinct if len(distinct) <= most and not (distinct % 1).any() else None


def _by_code(values: NDArray[Any], key_of: Callable[[int], Key]) -> Coloring:
    codes = np.unique(values[np.isfinite(values)])
    groups = np.where(np.isfinite(values), np.searchsorted(codes, values), -1)
    return colors.by_group(groups, [*(key_of(int(code)) for code in codes), colors.NO_VALUE])
