"""Set abstraction's fast form for CPUs.

The first layer commutes with the gather, so it runs on points and not on neighbours. The last batch norm and ReLU
are monotonic, so they run after the maximum. Native passes do what is left for each edge, and give back the sums that
batch norm needs; the small algebra on those is torch's, and so is its gradient.
"""

from typing import Any

import torch
from torch import Tensor, nn

from ptk_pointnet2 import passes
from ptk_pointnet2._native import WIDTH_STEP, Groups
from pyptk import ops
from pyptk.nn import as_buffer, geometry_buffers, runs_natively
from pyptk.ops import Neighborhood

_Layer = tuple[nn.Linear, Any]
"""And its batch norm."""


def supports(mlp: nn.Sequential, features: Tensor | None, neighborhood: Neighborhood[Tensor]) -> bool:
    layers = _layers(mlp)
    return (
        len(layers) > 1
        and neighborhood.indices.numel() > 1
        and all(type(norm) is nn.BatchNorm1d and norm.momentum is not None for _, norm in layers)
        and runs_natively(neighborhood, features, layers[0][0].weight)
    )


def pool(mlp: nn.Sequential, features: Tensor | None, neighborhood: Neighborhood[Tensor], gain: float) -> Tensor:
    """As the plain `pool`."""
    layers, groups = _layers(mlp), Groups(*geometry_buffers(*neighborhood))
    weight = layers[0][0].weight
    dim = weight.shape[1] - (0 if features is None else features.shape[2])
    by_offset = nn.functional.pad(weight[:, :dim] * gain, (0, 3 - dim)).T
    by_point = None if features is None else features.flatten(0, 1) @ weight[:, dim:].T
    if torch.is_grad_enabled() or any(norm.training for _, norm in layers):
        pooled = _layer_by_layer(groups, layers, by_point, by_offset, neighborhood.indices.numel())
    else:
        pooled = _in_one_pass(groups, layers, by_point, by_offset)
    return pooled.relu_().view(*neighborhood.indices.shape[:2], -1)


def _in_one_pass(groups: Groups, layers: list[_Layer], by_point: Tensor | None, by_offset: Tensor) -> Tensor:
    passes.spare_blocks.clear()
    scale, shift = _stored_normalisation(layers[0])
    values = None if by_point is None else as_buffer(_padded(by_point.mul_(scale)))
    affine = as_buffer(_padded(torch.cat([by_offset * scale, shift[None]])))
    folded = []
    for layer in layers[1:]:
        scale, shift = _stored_normalisation(layer)
        folded.append((as_buffer(_padded(layer[0].weight * scale[:, None], 2)), as_buffer(_padded(shift))))
    weight, _ = folded.pop()
    largest = shift.new_empty(groups.rows, len(weight))
    groups.pool(ops.parallel_loop(), values, affine, folded, weight, largest.numpy(), None)
    return largest[:, : len(shift)].add_(shift)


def _layer_by_layer(
    groups: Groups, layers: list[_Layer], by_point: Tensor | None, by_offset: Tensor, slots: int
) -> Tensor:
    first, *middle, last = layers
    scale, shift = _normalisation(first, *_first_moments(groups, by_point, by_offset, slots), slots)
    values = None if by_point is None else _padded(by_point * scale)
    affine = torch.cat([by_offset * scale, shift[None]])
    for layer in middle:
        values, sums = passes.Multiply.apply(groups, values, _padded(affine), _padded(layer[0].weight, 2))
        mean, square = sums[:, : layer[0].out_features] / slots
        affine = torch.stack(_normalisation(layer, mean, square - mean**2, slots))

    linear, norm = last
    # Where batch norm's scale is negative, the largest output comes from the smallest input.
    signs = torch.where(norm.weight < 0, -1.0, 1.0)
    largest, gram, total = passes.Pool.apply(
        groups, values, _padded(affine), _padded(linear.weight * signs[:, None], 2)
    )
    level = total[: linear.in_features] / slots
    covariance = gram[: len(level), : len(level)] / slots - level[:, None] * level
    variance = (linear.weight @ covariance * linear.weight).sum(1)
    scale, shift = _normalisation(last, linear.weight @ level, variance, slots)
    return torch.addcmul(shift, largest[:, : len(shift)], scale * signs)


def _first_moments(groups: Groups, by_point: Tensor | None, by_offset: Tensor, slots: int) -> tuple[Tensor, Tensor]:
    """The mean and variance over the edges of by_point[point] + offset x by_offset, from sums over the points."""
    tallies = None if by_point is None else by_point.new_zeros(len(by_point), 4)
    moments = torch.from_numpy(groups.tally(ops.parallel_loop(), as_buffer(tallies))).sum(0) / slots
    center = moments[3, :3]
    covariance = (moments[:3, :3] - center[:, None] * center).float()
    mean, variance = center.float() @ by_offset, (covariance @ by_offset * by_offset).sum(0)
    if by_point is None or tallies is None:
        return mean, variance
    offsets, shares = (tallies.T / slots).split(3)
    level = (shares @ by_point)[0]
    centred = by_point - level.detach()  # Neither term below changes with the level, to first order.
    together = offsets - center.float()[:, None] * shares
    return mean + level, variance + (shares @ centred.square())[0] + 2 * (together @ centred * by_offset).sum(0)


def _normalisation(layer: _Layer, mean: Tensor, variance: Tensor, slots: int) -> tuple[Tensor, Tensor]:
    """The scale and shift of a product with these statistics, which leave out the linear layer's bias."""
    linear, norm = layer
    if not norm.training:
        return _stored_normalisation(layer)
    mean, variance = mean + linear.bias, variance.clamp(min=0)
    with torch.no_grad():
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * (slots / (slots - 1)), norm.momentum)
        norm.num_batches_tracked.add_(1)
    return _scale_and_shift(layer, mean, variance)


def _stored_normalisation(layer: _Layer) -> tuple[Tensor, Tensor]:
    return _scale_and_shift(layer, layer[1].running_mean, layer[1].running_var)


def _scale_and_shift(layer: _Layer, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    linear, norm = layer
    scale = norm.weight * (variance + norm.eps).rsqrt()
    return scale, torch.addcmul(norm.bias, linear.bias - mean, scale)


def _layers(mlp: nn.Sequential) -> list[_Layer]:
    modules: list[Any] = list(mlp)
    return list(zip(modules[::3], modules[1::3], strict=True))


def _padded(tensor: Tensor, axes: int = 1) -> Tensor:
    """With zeros, up to the next whole step along the last `axes` axes."""
    room = [part for size in reversed(tensor.shape[-axes:]) for part in (0, -size % WIDTH_STEP)]
    return nn.functional.pad(tensor, room) if any(room) else tensor
