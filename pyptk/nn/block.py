"""A registered layer with its normalisation and activation."""

from typing import Any

from torch import Tensor, nn

from pyptk import registry
from pyptk.ops import Neighborhood


class LayerBlock(nn.Module):
    """The layer of that name, batch norm over clouds and points, and ReLU.

    features (B, N, in_channels), Neighborhood -> (B, Q, out_channels)
    """

    def __init__(self, layer: str, in_channels: int, out_channels: int, **settings: Any) -> None:
        """settings: the layer's own, and `dim` and `bias`, which it gets if it takes them."""
        super().__init__()
        self.layer = registry.layers.create(layer, in_channels=in_channels, out_channels=out_channels, **settings)
        self.norm = nn.BatchNorm1d(out_channels)

    def forward(self, features: Tensor, neighborhood: Neighborhood[Tensor]) -> Tensor:
        mixed: Tensor = self.layer(features, neighborhood)
        normalized: Tensor = self.norm(mixed.flatten(0, 1))
        return normalized.relu_().view(mixed.shape)
