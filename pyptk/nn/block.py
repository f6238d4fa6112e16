"""A registered layer with its normalisation and activation."""

from torch import Tensor, nn

from pyptk import registry
from pyptk.ops import Neighborhood


class LayerBlock(nn.Module):
    """The layer of that name, batch norm over clouds and points, and ReLU.

    features (B, N, in_channels), Neighborhood -> (B, Q, out_channels)
    """

    def __init__(self, layer: str, in_channels: int, out_channels: int, *, dim: int = 3, bias: bool = False) -> None:
        super().__init__()
        self.layer = registry.layers.create(
            layer, in_channels=in_channels, out_channels=out_channels, dim=dim, bias=bias
        )
        self.norm = nn.BatchNorm1d(out_channels)

    def forward(self, features: Tensor, neighborhood: Neighborhood[Tensor]) -> Tensor:
        mixed: Tensor = self.layer(features, neighborhood)
        normalized: Tensor = self.norm(mixed.flatten(0, 1))
        return normalized.relu_().view(mixed.shape)
