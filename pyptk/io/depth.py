"""Depth images: PNG files with one 16-bit channel."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pyptk.errors import DataError, first_line


def read(path: Path) -> NDArray[Any]:
    """(height, width), as stored."""
    try:
        with Image.open(path, formats=["PNG"]) as image:
            mode, depth = image.mode, np.asarray(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise DataError(f"{path}: missing, or not a whole PNG file ({first_line(error)}).") from error
    if not mode.startswith("I"):
        raise DataError(f"{path}: a depth image has one 16-bit channel, and this is a picture (mode {mode}).")
    return depth
