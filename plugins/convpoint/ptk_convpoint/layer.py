"""The ConvPoint layer, and its plain form."""

import math
from typing import Any, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from ptk_convpoint import fused
from pyptk.ops import Neighborhood, gather


class ConvPoint(nn.Module):
    """Continuous convolution (Boulch 2020).

        y[o] = bias[o] + mean over neighbours j of sum over m, i of x_j[m] * phi_j[i] * weight[m, i, o]

    phi_j is an MLP of the differences between v_j and the kernel points, where v_j is neighbour j's offset from
    the query, divided by the longest such offset. No gradient flows through that length. With a `radius`, it is
    divided by that instead, and so keeps its size.

    features (B, N, in_channels), Neighborhood with Q queries -> (B, Q, out_channels)

    init="paper" draws the first weights as published; "spread" learns faster.
    With `native`, the fused form runs wherever it can, and the plain one elsewhere.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        dim: int = 3,
        bias: bool = True,
        radius: float | None = None,
        kernel_size: PositiveInt = 16,
        init: Literal["spread", "paper"] = "spread",
        native: bool = True,
    ) -> None:
        super().__init__()
        self.native, self.radius = native, radius
        # The published fan leaves the kernel points out. Before batch norm, larger weights only learn more slowly.
        bound = math.sqrt(6 / (in_channels + out_channels) / (1 if init == "paper" else kernel_size))
        self.weight = nn.Parameter(torch.empty(in_channels, kernel_size, out_channels).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(out_channels)) if bias else None
        self.centers = nn.Parameter(_uniform_in_ball(dim, kernel_size))
        self.l1 = nn.Linear(dim * kernel_size, 2 * kernel_size)
        self.l2 = nn.Linear(2 * kernel_size, kernel_size)
        self.l3 = nn.Linear(kernel_size, kernel_size)
        if init == "spread":
            self._spread_weighting_functions()

    def forward(self, features: Tensor, neighborhood: Neighborhood[Tensor]) -> Tensor:
        mlp = self.weighting_layers()
        if self.native and fused.supports(features, neighborhood, self.weight):
            return fused.convolve(features, neighborhood, mlp, self.weight, self.bias, self.radius)
        return convolve(features, neighborhood, mlp, self.weight, self.bias, self.radius)

    def weighting_layers(self) -> list[tuple[Tensor, Tensor]]:
        """The MLP's (weight, bias) pairs, taking v itself as input.

        The first layer is affine in v, so the kernel points fold into it, and their differences are never built.
        """
        by_axis = self.l1.weight.unflatten(1, self.centers.shape)
        first = (by_axis.sum(2), self.l1.bias - (by_axis * self.centers).sum((1, 2)))
        return [first, (self.l2.weight, self.l2.bias), (self.l3.weight, self.l3.bias)]

    def draw(self) -> Any:
        """A matplotlib figure of its weighting functions and some of its filters."""
        from ptk_convpoint.pictures import layer_figure  # Only now: matplotlib is slow to import.

        return layer_figure(self.weighting_layers(), self.weight, self.centers)

    @torch.no_grad()
    def _spread_weighting_functions(self) -> None:
        """Give every unit of the MLP unit variance over the ball, and a ReLU that cuts through the ball.

        At PyTorch's defaults, many units are dead from the start, and the rest are nearly constant.
        """
        hidden = (_uniform_in_ball(len(self.centers), 2048).T[..., None] - self.centers).flatten(1)
        for linear, scatter in ((self.l1, 0.5), (self.l2, 0.5), (self.l3, 0.0)):
            if linear is not self.l1:
                nn.init.orthogonal_(linear.weight)
            deviation, mean = torch.std_mean(linear(hidden), dim=0)
            deviation.clamp_(min=1e-3)
            linear.weight /= deviation[:, None]
            linear.bias.copy_((linear.bias - mean) / deviation + scatter * torch.randn_like(mean))
            hidden = linear(hidden).relu()


def convolve(
    features: Tensor,
    neighborhood: Neighborhood[Tensor],
    mlp: list[tuple[Tensor, Tensor]],
    weight: Tensor,
    bias: Tensor | None,
    radius: float | None,
) -> Tensor:
    """The plain form, for any device and precision."""
    points, queries, indices, counts = neighborhood
    k = indices.shape[2]
    # Differences come first, in the positions' own precision.
    offsets = gather(points, indices) - queries[:, :, None]
    shares: Tensor | float = 1 / k
    if counts is not None:
        real = (torch.arange(k, device=counts.device) < counts[..., None])[..., None]
        offsets = offsets * real
        shares = real.to(weight.dtype) / counts.clamp(1, k)[..., None, None]
    reach = offsets.detach().norm(dim=-1).amax(-1)[..., None, None]

    phi = (offsets / (radius or torch.where(reach > 0, reach, 1.0))).to(weight.dtype)
    for layer in mlp:
        phi = nn.functional.linear(phi, *layer).relu()
    aggregated = gather(features, indices).mT @ (phi * shares)
    return nn.functional.linear(aggregated.flatten(2), weight.flatten(0, 1).T, bias)


def _uniform_in_ball(dim: int, count: int) -> Tensor:
    """(dim, count)"""
    return nn.functional.normalize(torch.randn(dim, count), dim=0) * torch.rand(count) ** (1 / dim)
