"""Whole pictures: objects, and clouds with a title and a legend."""

import importlib.util
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from pyptk.viz import colors
from pyptk.viz.colors import Coloring
from pyptk.viz.raster import Projection

_INK = "#22262b"
_TEXT, _LINE, _EDGE = 17, 30, 24  # pixels
_RAMP_WIDTH = 260
_MOST_KEYS, _LONGEST_NAME = 60, 40


def object_picture(points: NDArray[Any], shades: NDArray[Any] | None, side: int) -> Image.Image:
    """Points (N, 3) by their height, or points (N, 2) by their shades (N,), as a digit has them."""
    values = points[:, 2] if points.shape[1] == 3 else np.zeros(len(points)) if shades is None else -shades
    return Projection(points, side, side).painted(colors.by_value(values).colors)


def with_legend(points: NDArray[Any], panels: Mapping[str, Coloring], width: int = 1600) -> Image.Image:
    """The points (N, D) in each of the colourings, side by side under their titles."""
    each = width // len(panels)
    projection = Projection(points, each, each * 2 // 3, fine=2)
    images = [projection.painted(coloring.colors) for coloring in panels.values()]
    legend = _legend(list(panels.values()), width)
    top = _EDGE + _LINE
    picture = Image.new("RGB", (width, top + images[0].height + legend.height), "white")
    for place, (title, image) in enumerate(zip(panels, images, strict=True)):
        picture.paste(image, (place * each + (each - image.width) // 2, top))
        ImageDraw.Draw(picture).text(((place + 0.5) * each, _EDGE), _one_line(title, 120), _INK, _font("-Bold"), "mt")
    picture.paste(legend, (0, top + images[0].height))
    return picture


def _legend(colorings: Sequence[Coloring], width: int) -> Image.Image:
    keys, font = list(dict.fromkeys(key for coloring in colorings for key in coloring.keys)), _font()
    if len(keys) > _MOST_KEYS:
        keys[_MOST_KEYS:] = [colors.Key(f"and {len(keys) - _MOST_KEYS} more", "white")]
    names = [_one_line(key.name, _LONGEST_NAME) for key in keys]
    cell = max(map(font.getlength, names), default=0) + 2 * _LINE
    columns = max(min(int((width - 2 * _EDGE) // cell), len(keys)), 1)
    legend = Image.new("RGB", (width, max(math.ceil(len(keys) / columns), 1) * _LINE + _EDGE), "white")
    draw = ImageDraw.Draw(legend)
    for place, (key, name) in enumerate(zip(keys, names, strict=True)):
        x, y = (width - columns * cell + _LINE) / 2 + place % columns * cell, place // columns * _LINE + _LINE / 2
        draw.rounded_rectangle((x, y - _TEXT / 2, x + _TEXT, y + _TEXT / 2), 4, key.color)
        draw.text((x + _TEXT + 8, y), name, _INK, font, "lm")
    if span := colorings[0].span:
        left = (width - _RAMP_WIDTH) // 2
        legend.paste(Image.fromarray(np.tile(colors.ramp(_RAMP_WIDTH), (_TEXT, 1, 1))), (left, (_LINE - _TEXT) // 2))
        draw.text((left - 8, _LINE / 2), number(span[0]), _INK, font, "rm")
        draw.text((left + _RAMP_WIDTH + 8, _LINE / 2), number(span[1]), _INK, font, "lm")
    return legend


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def _one_line(text: str, most: int) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return printable if len(text) <= most else f"{printable[: most - 1]}…"


def _font(style: str = "") -> ImageFont.FreeTypeFont:
    """matplotlib's, found without importing it. Pillow's own has no accents."""
    spec = importlib.util.find_spec("matplotlib")
    assert spec
    return ImageFont.truetype(Path(str(spec.origin)).parent / f"mpl-data/fonts/ttf/DejaVuSans{style}.ttf", _TEXT)
