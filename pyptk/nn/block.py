"""Layers with their normalisation and activation."""

import itertools
from typing import Any

from torch import Tensor, nn

from pyptk import registry
from pyptk.ops import Neighborhood


class LayerBlock(nn.Module):
    """The layer of that name, batch norm over clouds and points, and ReLU.

    features (B, N, in_channels), Neighborhood -> (B, Q, out_channels)
    """

    def __init__(
        self, layer: str, in_channels: int, out_channels: int, *, residual: bool = False, **settings: Any
    ) -> None:
        """settings: the layer's own, and its context, of which it gets what it takes.

        residual: the input, which must then have the output's shape, is added before the ReLU.
        """
        super().__init__()
        self.layer = registry.layers.create(layer, in_channels=in_channels, out_channels=out_channels, **settings)
        self.norm = nn.BatchNorm1d(out_channels)
        self.residual = residual
        if residual:  # So that it starts as the identity.
            nn.init.zeros_(self.norm.weight)

    def forward(self, features: Tensor, neighborhood: Neighborhood[Tensor]) -> Tensor:
        mixed: Tensor = self.layer(features, neighborhood)
        normalized: Tensor = self.norm(mixed.flatten(0, 1))
        if self.residual:
            normalized = normalized + features.flatten(0, 1)
        return normalized.relu_().view(mixed.shape)


def shared_mlp(*widths: int, bias: bool = False) -> nn.Sequential:
    """Linear, batch norm and ReLU from each width to the next: rows (R, widths[0]) -> (R, widths[-1])."""
    layers = (
        (nn.Linear(inputs, outputs, bias=bias), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True))
        for inputs, outputs in itertools.pairwise(widths)
    )
    return nn.Sequential(*itertools.chain(*layers))
