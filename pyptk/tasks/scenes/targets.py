"""Which of a scene's points are learned from, and as which output."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk.contracts.card import Class
from pyptk.data.scenes.survey import cell_hashes


def class_indices(classes: Sequence[Class], codes: NDArray[Any]) -> NDArray[np.int64]:
    """Each code's output, or -1."""
    indices = np.full(len(codes), -1)
    for index, found in enumerate(classes):
        for code in found.codes:
            indices[codes == int(code)] = index
    return indices


def is_held_out(positions: NDArray[Any], column: float, share: float) -> NDArray[np.bool_]:
    """Validation is whole squares of a column's width, by a hash of their place from the scene's anchor."""
    return cell_hashes(np.floor(positions[:, :2] / column).astype(np.int64)) / 2.0**64 < share
