"""The layer's fast forms for CPUs. Native code weights the neighbours and torch mixes the channels, a cached block
at a time. Mixing costs the same for each row, so it is done on the points or on the queries, whichever are fewer.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from ptk_convpoint import _native
from pyptk import ops
from pyptk.nn import as_buffer, geometry_buffers, runs_natively
from pyptk.ops import Neighborhood

_BLOCK_FLOATS_PER_THREAD = 1 << 20


def supports(features: Tensor, neighborhood: Neighborhood[Tensor], weight: Tensor) -> bool:
    return weight.shape[1] == _native.KERNEL_SIZE and runs_natively(neighborhood, features, weight)


def convolve(
    features: Tensor,
    neighborhood: Neighborhood[Tensor],
    mlp: list[tuple[Tensor, Tensor]],
    weight: Tensor,
    bias: Tensor | None,
    radius: float | None,
) -> Tensor:
    """As the plain `convolve`."""
    points, queries, _, _ = neighborhood
    (first, first_bias), *rest = mlp
    if first.shape[1] != points.shape[2] or features.shape[2] != weight.shape[0]:
        raise ValueError(
            f"This layer takes {first.shape[1]}D points with {weight.shape[0]} channels, "
            f"not {points.shape[2]}D points with {features.shape[2]}."
        )
    if radius:  # The kernels then leave the offsets as they are.
        first = first / radius
    layers = [(nn.functional.pad(first, (0, 3 - first.shape[1])), first_bias), *rest]
    packed = torch.cat([part.flatten() for matrix, offset in layers for part in (matrix.T, offset)])
    mix_first = queries.shape[1] >= 2 * points.shape[1] and weight.shape[2] % _native.KERNEL_SIZE == 0
    if mix_first and features.shape[:2] == points.shape[:2]:
        result: Tensor = _MixFirst.apply(not radius, *neighborhood, features, packed, weight)
        result = result if bias is None else result + bias
    else:
        result = _MixLast.apply(not radius, *neighborhood, features, packed, weight.flatten(0, 1), bias)
    return result


class _MixLast(torch.autograd.Function):
    """Keeps only its inputs: the backward pass aggregates again."""

    @staticmethod
    def forward(ctx: Any, normalize: bool, *inputs: Any) -> Tensor:
        ctx.normalize = normalize
        *aggregation_inputs, weight, bias = inputs
        ctx.save_for_backward(*aggregation_inputs, weight)
        aggregation, loop = _aggregation(aggregation_inputs, ctx.normalize), ops.parallel_loop()

        queries = aggregation_inputs[1]
        result: Tensor = weight.new_empty(*queries.shape[:2], weight.shape[1])
        rows = result.flatten(0, 1)
        block = _block(len(rows), len(weight))
        for first in range(0, len(rows), len(block)):
            mixed = rows[first : first + len(block)]
            aggregated = block[: len(mixed)]
            aggregation.forward(loop, first, aggregated.numpy())
            if bias is None:
                torch.mm(aggregated, weight, out=mixed)
            else:
                torch.addmm(bias, aggregated, weight, out=mixed)
        return result

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_result: Tensor) -> tuple[Tensor | None, ...]:
        *aggregation_inputs, weight = ctx.saved_tensors
        _, _, indices, _, features, mlp = aggregation_inputs
        *_, wants_features, _, _, wants_bias = ctx.needs_input_grad
        aggregation, loop = _aggregation(aggregation_inputs, ctx.normalize), ops.parallel_loop()

        grad_rows = grad_result.flatten(0, 1).contiguous()
        grad_features = features.new_zeros(features.shape) if wants_features else None
        grad_mlp, grad_weight = torch.zeros_like(mlp), torch.empty_like(weight)
        block = _block(len(grad_rows), len(weight))
        grad_block = torch.empty_like(block)
        workspace = block.new_empty(len(block) if wants_features else 0, indices.shape[2], _native.KERNEL_SIZE)
        with torch.autocast("cpu", enabled=False):
            for first in range(0, len(grad_rows), len(block)):
                grad_mixed = grad_rows[first : first + len(block)]
                aggregated, grad_aggregated = block[: len(grad_mixed)], grad_block[: len(grad_mixed)]
                torch.mm(grad_mixed, weight.T, out=grad_aggregated)
                buffers = map(as_buffer, (grad_aggregated, aggregated, workspace, grad_mlp, grad_features))
                aggregation.backward(loop, first, *buffers)
                grad_weight.addmm_(aggregated.T, grad_mixed, beta=1 if first else 0)
        return *[None] * 5, grad_features, grad_mlp, grad_weight, grad_rows.sum(0) if wants_bias else None


class _MixFirst(torch.autograd.Function):
    """A block is the same few points of every cloud. The backward pass mixes again."""

    @staticmethod
    def forward(ctx: Any, normalize: bool, *inputs: Any) -> Tensor:
        ctx.normalize = normalize
        *geometry, features, mlp, weight = inputs
        ctx.save_for_backward(*inputs)
        spreading, loop = _spreading(geometry, mlp, weight, ctx.normalize), ops.parallel_loop()

        result: Tensor = weight.new_zeros(*geometry[1].shape[:2], weight.shape[2])
        for first, _, mixed in _mixed_blocks(features, weight.flatten(1)):
            spreading.forward(loop, first, mixed.numpy(), result.numpy())
        return result

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_result: Tensor) -> tuple[Tensor | None, ...]:
        *geometry, features, mlp, weight = ctx.saved_tensors
        spreading, loop = _spreading(geometry, mlp, weight, ctx.normalize), ops.parallel_loop()

        matrix, grad_rows = weight.mT.flatten(1), as_buffer(grad_result)
        grad_features = features.new_empty(features.transpose(0, 1).shape)
        grad_mlp, grad_matrix = torch.zeros_like(mlp), torch.zeros_like(matrix)
        with torch.autocast("cpu", enabled=False):
            for first, rows, mixed in _mixed_blocks(features, matrix):
                if not first:
                    grad_block = torch.empty_like(mixed)
                grad_mixed = grad_block[: len(mixed)]
                spreading.backward(loop, first, mixed.numpy(), grad_rows, grad_mixed.numpy(), grad_mlp.numpy())
                grad_mixed = grad_mixed.view(len(rows), -1)
                torch.mm(grad_mixed, matrix.T, out=grad_features[first : first + len(mixed)].flatten(0, 1))
                grad_matrix.addmm_(rows.T, grad_mixed)
        return *[None] * 5, grad_features.transpose(0, 1), grad_mlp, grad_matrix.view(weight.mT.shape).mT


def _mixed_blocks(features: Tensor, matrix: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
    """For each block of n points: its first, their features (n * B, C), and those times `matrix`, as (n, B * width)."""
    batch, size = features.shape[:2]
    block = _block(size, batch * matrix.shape[1])
    for first in range(0, size, len(block)):
        rows = features[:, first : first + len(block)].transpose(0, 1).flatten(0, 1)
        mixed = block[: len(rows) // batch]
        torch.mm(rows, matrix, out=mixed.view(len(rows), -1))
        yield first, rows, mixed


def _aggregation(inputs: list[Tensor], normalize: bool) -> _native.Aggregation:
    *geometry, features, mlp = inputs
    return _native.Aggregation(_near(geometry, normalize), as_buffer(features), as_buffer(mlp))


def _spreading(geometry: list[Tensor], mlp: Tensor, weight: Tensor, normalize: bool) -> _native.Spreading:
    return _native.Spreading(ops.parallel_loop(), _near(geometry, normalize), as_buffer(mlp), weight.shape[2])


def _near(geometry: list[Tensor], normalize: bool) -> _native.Neighborhoods:
    points, queries, indices, counts = geometry_buffers(*geometry)
    return _native.Neighborhoods(points, queries, indices, counts, normalize)


def _block(rows: int, width: int) -> Tensor:
    """Room for as many of the rows as stay in cache."""
    floats = _BLOCK_FLOATS_PER_THREAD * torch.get_num_threads()
    return torch.empty(min(rows, max(floats // max(width, 512), 1)), width, dtype=torch.float32, device="cpu")
