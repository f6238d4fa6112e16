"""Handing tensors to a plugin's native kernels."""

from typing import Any

import torch
from torch import Tensor

from pyptk.ops import Neighborhood
from pyptk.ops.arrays import is_traced


def runs_natively(neighborhood: Neighborhood[Tensor], *tensors: Tensor | None) -> bool:
    """Whether a fast form applies: float32 on a CPU, no gradient for positions, and no autocast or tracing."""
    positions = neighborhood.points, neighborhood.queries
    return (
        all(tensor is None or (tensor.is_cpu and tensor.dtype == torch.float32) for tensor in (*tensors, *positions))
        and neighborhood.indices.numel() > 0
        and not (torch.is_grad_enabled() and any(tensor.requires_grad for tensor in positions))
        and not (torch.is_autocast_enabled("cpu") or is_traced())
    )


def as_buffer(tensor: Tensor | None) -> Any:
    """A contiguous array, which shares the tensor's memory if it can."""
    return None if tensor is None else tensor.detach().contiguous().numpy()


def geometry_buffers(points: Tensor, queries: Tensor, indices: Tensor, counts: Tensor | None) -> list[Any]:
    """A `Neighborhood`'s four parts, as `as_neighborhoods` of the core's bindings/plugin.hpp takes them."""
    return [as_buffer(part) for part in (points, queries, indices.long(), None if counts is None else counts.long())]
