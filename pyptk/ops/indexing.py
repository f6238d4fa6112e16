"""Picking rows by the indices that the other operators return."""

import sys
from typing import Any

import numpy as np

from pyptk.ops.arrays import Array, is_tensor


def gather(values: Array, indices: Array) -> Array:
    """Rows of values (N, C) at indices (...), or of values (B, N, C) at indices (B, ...), as (..., C).

    Indices must be from 0 to N - 1: checking them would make the host wait for a GPU. Gradients flow to `values`.
    """
    if values.ndim == 2:
        single: Array = gather(values[None], indices[None])[0]
        return single
    source: Any = values
    batch, size, channels = source.shape
    clouds = sys.modules["torch"].arange(batch, device=source.device) if is_tensor(values) else np.arange(batch)
    rows = (indices + clouds.reshape(batch, *[1] * (indices.ndim - 1)) * size).reshape(-1)
    table = source.reshape(batch * size, channels)
    picked: Array = table.index_select(0, rows) if is_tensor(values) else table.take(rows, axis=0)
    return picked.reshape(*indices.shape, channels)
