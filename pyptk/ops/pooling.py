"""Pooling features over neighbourhoods."""

import functools
import sys
from typing import Any

import numpy as np

from pyptk import _core
from pyptk.errors import UsageError
from pyptk.ops.arrays import Array, is_tensor, is_traced, on_host
from pyptk.ops.indexing import gather
from pyptk.ops.threads import follow_torch


def gather_max(values: Array, indices: Array) -> Array:
    """(..., Q, C): each channel's largest of values (..., N, C) over each row of indices (..., Q, k).

    Gradients flow to the first of the largest, and only its index is kept for them.
    For float32 on a CPU, no (..., Q, k, C) array is made.
    """
    if values.ndim not in (2, 3) or indices.ndim != values.ndim or indices.shape[:-2] != values.shape[:-2]:
        shapes = f"{tuple(values.shape)} and {tuple(indices.shape)}"
        raise UsageError(f"values and indices must be (N, C) and (Q, k), or (B, N, C) and (B, Q, k), not {shapes}.")
    pool = _of_tensors if is_tensor(values) else _of_arrays
    pooled: Array = pool(values, indices) if values.ndim == 3 else pool(values[None], indices[None])[0]
    return pooled


def _of_arrays(values: Any, indices: Any) -> Any:
    return _natively(values, indices)[0] if values.dtype == np.float32 else gather(values, indices).max(2)


def _of_tensors(values: Any, indices: Any) -> Any:
    torch = sys.modules["torch"]
    learning = values.requires_grad and torch.is_grad_enabled()
    if values.is_cpu and values.dtype == torch.float32 and not is_traced():
        return _differentiable().apply(values, indices) if learning else torch.from_numpy(_natively(values, indices)[0])
    rows = gather(values.detach(), indices)
    return values.gather(1, indices.long().gather(2, rows.argmax(2))) if learning else rows.amax(2)


def _natively(values: Any, indices: Any, *, with_winners: bool = False) -> tuple[Any, Any]:
    follow_torch()
    try:
        return _core.gather_max(on_host(values), on_host(indices), with_winners)
    except ValueError as error:
        raise UsageError(f"{error}.") from None


@functools.cache
def _differentiable() -> Any:
    """Made on first use, when the caller has loaded torch."""
    torch = sys.modules["torch"]

    class GatherMax(torch.autograd.Function):  # type: ignore[misc, name-defined]
        @staticmethod
        def forward(context: Any, values: Any, indices: Any) -> Any:
            maxima, winners = map(torch.from_numpy, _natively(values, indices, with_winners=True))
            context.save_for_backward(winners)
            context.shape = values.shape
            return maxima

        @staticmethod
        def backward(context: Any, gradients: Any) -> tuple[Any, None]:
            (winners,) = context.saved_tensors
            if torch.is_grad_enabled():  # A second derivative is wanted.
                return gradients.new_zeros(context.shape).scatter_add(1, winners.long(), gradients), None
            sums = _core.gather_max_backward(on_host(gradients), winners.numpy(), context.shape[1])
            return torch.from_numpy(sums), None

    return GatherMax
