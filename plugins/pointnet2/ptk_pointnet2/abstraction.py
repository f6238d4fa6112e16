"""Set abstraction, and its plain form."""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from ptk_pointnet2 import fused
from pyptk.errors import UsageError
from pyptk.nn import Sizes, shared_mlp
from pyptk.ops import Neighborhood, gather


class SetAbstraction(nn.Module):
    """For each query, the maximum over its neighbours of an MLP of [offset, features] (Qi et al. 2017b).

    features (B, N, in_channels) or None, and a Neighborhood or one for each scale -> (B, Q, out_channels)

    mlps: each scale's widths. The scales' outputs are joined, in order. By default, one scale of three layers.
    gains: what each scale's offsets are multiplied by. With dim=0, the MLP sees features alone.
    With `native`, the fused form runs wherever it can, and the plain one elsewhere.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        dim: int = 3,
        mlps: Annotated[tuple[Sizes, ...], Field(min_length=1)] | None = None,
        gains: tuple[PositiveFloat, ...] | None = None,
        native: bool = True,
    ) -> None:
        super().__init__()
        half = max(out_channels // 2, 1)
        mlps = mlps or ((half, half, out_channels),)
        self.gains, self.native, self.dim = gains or (1.0,) * len(mlps), native, dim
        if sum(widths[-1] for widths in mlps) != out_channels or len(self.gains) != len(mlps):
            raise UsageError(f"The last widths of mlps must add up to {out_channels}, with a gain for each.")
        self.in_channels = in_channels
        self.mlps = nn.ModuleList(shared_mlp(dim + in_channels, *widths, bias=True) for widths in mlps)

    def forward(
        self, features: Tensor | None, neighborhood: Neighborhood[Tensor] | Sequence[Neighborhood[Tensor]]
    ) -> Tensor:
        scales: Sequence[Any] = (
            [neighborhood] * len(self.mlps) if isinstance(neighborhood, Neighborhood) else neighborhood
        )
        given = self.dim and scales[0].points.shape[2], 0 if features is None else features.shape[2]
        if given != (self.dim, self.in_channels):
            raise UsageError(
                f"This layer takes {self.dim}D points with {self.in_channels} channels, "
                f"not {given[0]}D points with {given[1]}."
            )
        pooled = []
        for mlp, scale, gain in zip(self.mlps, scales, self.gains, strict=True):
            assert isinstance(mlp, nn.Sequential)
            form = fused.pool if self.native and fused.supports(mlp, features, scale) else pool
            pooled.append(form(mlp, features, scale, gain))
        return torch.cat(pooled, dim=2) if len(pooled) > 1 else pooled[0]


def pool(mlp: nn.Sequential, features: Tensor | None, neighborhood: Neighborhood[Tensor], gain: float) -> Tensor:
    """The plain form, for any device and precision. Unused slots repeat the first, and count in batch norm."""
    points, queries, indices, counts = neighborhood
    if counts is not None:
        real = torch.arange(indices.shape[2], device=counts.device) < counts[..., None]
        indices = torch.where(real, indices, indices[..., :1])
    weight = next(mlp.parameters())
    inputs = None if features is None else gather(features, indices)
    if inputs is None or inputs.shape[3] < weight.shape[1]:
        # Differences come first, in the positions' own precision.
        offsets = (gain * (gather(points, indices) - queries[:, :, None])).to(weight.dtype)
        inputs = offsets if inputs is None else torch.cat([offsets, inputs], dim=3)
    outputs: Tensor = mlp(inputs.flatten(0, 2)).unflatten(0, indices.shape)
    return outputs.max(2).values


def whole_clouds(points: Tensor) -> Neighborhood[Tensor]:
    """One group of all the points (B, N, D), around the origin."""
    batch, size, dim = points.shape
    indices = torch.arange(size, device=points.device).expand(batch, 1, size)
    return Neighborhood(points, points.new_zeros(batch, 1, dim), indices)
