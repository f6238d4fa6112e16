"""DeLA's building blocks. Features are (B, N, C)."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pyptk import ops

_NARROW = 48


class Norm(nn.BatchNorm1d):
    """Batch norm over all but the last dimension, whose gains start at `gain`."""

    def __init__(self, channels: int, gain: float = 1.0) -> None:
        super().__init__(channels)
        nn.init.constant_(self.weight, gain)

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.flatten(0, -2)).view(features.shape)


def linear(inputs: int, outputs: int, *, bias: bool = False) -> nn.Linear:
    layer = (nn.Linear if bias or inputs >= _NARROW else NarrowLinear)(inputs, outputs, bias=bias)
    nn.init.trunc_normal_(layer.weight, std=0.02)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


class NarrowLinear(nn.Linear):
    """For very many rows of few channels. MKL is up to four times as fast on those if no operand is transposed."""

    def forward(self, rows: Tensor) -> Tensor:
        return rows @ self.weight.T.contiguous()


def hidden_layers(*widths: int) -> list[nn.Module]:
    """Linear, batch norm and GELU from each width to the next."""
    pairs = itertools.pairwise(widths)
    return [layer for inputs, outputs in pairs for layer in (linear(inputs, outputs), Norm(outputs), nn.GELU())]


def compressed(lengths: Tensor, usual: float) -> Tensor:
    """Unchanged well below `usual`, and logarithmic beyond. One stray point must not set a batch's statistics."""
    return lengths.sign() * usual * (1 + lengths.abs() / usual).log()


def kept(values: Tensor, rate: float, dimensions: int) -> Tensor:
    """Factors that drop, at that rate, whole entries of the first `dimensions` of values and keep their mean."""
    shape = (*values.shape[:dimensions], *[1] * (values.ndim - dimensions))
    return values.new_empty(shape).bernoulli_(1 - rate).div_(1 - rate)


class EdgePool(nn.Module):
    """features (B, N, in_channels), Neighborhood -> (B, Q, out_channels). A query's own point is its first."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.mix = linear(in_channels, out_channels)

    def forward(self, features: Tensor, neighborhood: ops.Neighborhood[Tensor]) -> Tensor:
        mixed = self.mix(features)
        return ops.gather_max(mixed, neighborhood.indices) - ops.gather(mixed, neighborhood.indices[..., 0])


class Residual(nn.Module):
    """Adds its normalised branch, which training drops for whole clouds at the rate `drop`."""

    def __init__(self, channels: int, gain: float, drop: float) -> None:
        super().__init__()
        self.norm, self.drop = Norm(channels, gain), drop

    def added(self, features: Tensor, branch: Tensor) -> Tensor:
        change: Tensor = self.norm(branch)
        if self.training and self.drop:
            return torch.addcmul(features, change, kept(change, self.drop, 1))
        return features + change


class ResidualPool(Residual):
    def __init__(self, channels: int, drop: float) -> None:
        super().__init__(channels, 0, drop)
        self.mix = linear(channels, channels)

    def forward(self, features: Tensor, indices: Tensor) -> Tensor:
        mixed = self.mix(features)
        return self.added(features, ops.gather_max(mixed, indices) - mixed)


class FeedForward(Residual):
    def __init__(self, channels: int, gain: float, drop: float) -> None:
        super().__init__(channels, gain, drop)
        self.mlp = nn.Sequential(linear(channels, 2 * channels, bias=True), nn.GELU(), linear(2 * channels, channels))

    def forward(self, features: Tensor, indices: Tensor) -> Tensor:
        return self.added(features, self.mlp(features))


class PositionCode(nn.Module):
    """What is known of each neighbour (B, N, k, widths[0]) -> the maximum of an MLP of it, as (B, N, channels)."""

    def __init__(self, widths: Sequence[int], channels: int, gain: float, *, project: bool) -> None:
        super().__init__()
        self.mlp = nn.Sequential(*hidden_layers(*widths[:-1]), linear(*widths[-2:]))
        self.out = nn.Sequential(*[linear(widths[-1], channels)] * project, Norm(channels, gain))

    def forward(self, edges: Tensor) -> Tensor:
        batch, size, k, _ = edges.shape
        # As a gather of consecutive rows, the maximum is several times as fast as torch's over a middle dimension.
        rows = torch.arange(size * k, device=edges.device).view(1, size, k).expand(batch, -1, -1)
        code: Tensor = self.out(ops.gather_max(self.mlp(edges.flatten(1, 2)), rows))
        return code


class Downsample(nn.Module):
    """features (B, N, inputs), and the kept points' Neighborhood among them -> (B, Q, outputs)"""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.own = nn.Sequential(linear(inputs, outputs), Norm(outputs, 0.3))
        self.pool, self.norm = EdgePool(inputs, outputs), Norm(outputs, 0.3)

    def forward(self, features: Tensor, neighborhood: ops.Neighborhood[Tensor]) -> Tensor:
        own: Tensor = self.own(ops.gather(features, neighborhood.indices[..., 0]))
        pooled: Tensor = self.norm(self.pool(features, neighborhood))
        return own + pooled
