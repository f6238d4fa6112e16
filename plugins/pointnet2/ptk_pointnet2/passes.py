"""The native passes of native/passes.hpp, as differentiable functions. All widths are multiples of 16."""

import weakref
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ptk_pointnet2._native import Groups
from pyptk import ops
from pyptk.nn import as_buffer

_HEADROOM = 1.1
"""The number of edges varies a little from batch to batch."""

spare_blocks: list[NDArray[np.float32]] = []
"""The edges' tables are used again in the next step: fresh pages would cost a third of its time."""


def _edge_table(groups: Groups, width: int) -> Tensor:
    """(edges, width), uninitialised."""
    size = groups.edges * width
    spare_blocks.sort(key=len)
    fitting = next((place for place, block in enumerate(spare_blocks) if len(block) >= size), None)
    if fitting is None:
        del spare_blocks[-1:]  # Or ever larger batches would pile them up.
    block = np.empty(int(size * _HEADROOM), np.float32) if fitting is None else spare_blocks.pop(fitting)
    table = block[:size].reshape(-1, width)
    weakref.finalize(table, spare_blocks.append, block)
    return torch.from_numpy(table)


def _gradient_for(ctx: Any, values: Tensor | None, affine: Tensor) -> Tensor | None:
    if values is None or not ctx.needs_input_grad[1]:
        return None
    gathered = len(affine) == 4
    return values.new_zeros(values.shape) if gathered else _edge_table(ctx.groups, values.shape[1])


def _total(by_task: Any) -> Tensor:
    return torch.from_numpy(by_task).sum(0)


class Multiply(torch.autograd.Function):
    """groups, values, affine, weight -> z (edges, outputs), and the sums of z and of its square (2, outputs)."""

    @staticmethod
    def forward(ctx: Any, groups: Groups, *inputs: Any) -> tuple[Tensor, Tensor]:
        values, affine, weight = map(as_buffer, inputs)
        z = _edge_table(groups, len(weight))
        sums = groups.multiply(ops.parallel_loop(), values, affine, weight, z.numpy())
        ctx.groups = groups
        ctx.save_for_backward(*inputs, z)
        return z, _total(sums)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        grad_values = _gradient_for(ctx, *saved[:2])
        buffers = map(as_buffer, (*saved, *grads, grad_values))
        grad_affine, grad_transposed = map(_total, ctx.groups.multiply_backward(ops.parallel_loop(), *buffers))
        return None, grad_values, grad_affine, grad_transposed.T


class Pool(torch.autograd.Function):
    """groups, values, affine, weight -> each row's largest h W' (rows, outputs), and the sums of h' h and of h."""

    @staticmethod
    def forward(ctx: Any, groups: Groups, *inputs: Any) -> tuple[Tensor, Tensor, Tensor]:
        values, affine, weight = map(as_buffer, inputs)
        largest, slots = (inputs[2].new_empty(groups.rows, len(weight)) for _ in range(2))
        moments = _total(groups.pool(ops.parallel_loop(), values, affine, [], weight, largest.numpy(), slots.numpy()))
        ctx.groups = groups
        ctx.save_for_backward(*inputs, slots)
        return largest, moments[:-1].triu() + moments[:-1].triu(1).T, moments[-1]

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_largest: Tensor, grad_gram: Tensor, grad_sum: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        grad_values = _gradient_for(ctx, *saved[:2])
        buffers = map(as_buffer, (*saved, grad_largest, grad_gram + grad_gram.T, grad_sum, grad_values))
        return None, grad_values, *map(_total, ctx.groups.pool_backward(ops.parallel_loop(), *buffers))
