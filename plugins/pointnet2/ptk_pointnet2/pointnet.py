"""The PointNet classifier of Qi et al. 2017a."""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from ptk_pointnet2.abstraction import whole_clouds
from ptk_pointnet2.encoder import abstraction, dense_layers
from pyptk.nn import Dropout, Neighborhoods, PlannedNetwork, shared_mlp

_POINT_WIDTH = 64
_POOLED_WIDTHS = (64, 128, 1024)
_DENSE_WIDTHS = (512, 256)
_PUBLISHED_BATCH = 32


class _Summary(nn.Module):
    """An MLP on each point, the maximum, and dense layers: features (B, N, channels) -> (B, 256)."""

    def __init__(self, channels: int, dropout: float, native: bool) -> None:
        super().__init__()
        self.pool = abstraction(channels, _POOLED_WIDTHS[-1], dim=0, mlps=[_POOLED_WIDTHS], native=native)
        self.dense = dense_layers(_POOLED_WIDTHS[-1], _DENSE_WIDTHS, dropout)

    def forward(self, features: Tensor, points: Tensor) -> Tensor:
        summary: Tensor = self.dense(self.pool(features, whole_clouds(points))[:, 0])
        return summary


class _Transform(nn.Module):
    """A T-Net: features (B, N, size) -> a matrix (B, size, size) to multiply them by, at first the identity."""

    def __init__(self, size: int, native: bool) -> None:
        super().__init__()
        self.summary, self.matrix = _Summary(size, 0, native), nn.Linear(_DENSE_WIDTHS[-1], size * size)
        nn.init.zeros_(self.matrix.weight)
        with torch.no_grad():
            self.matrix.bias.copy_(torch.eye(size).flatten())

    def forward(self, features: Tensor, points: Tensor) -> Tensor:
        matrix: Tensor = self.matrix(self.summary(features, points))
        return matrix.view(matrix.shape[0], features.shape[2], -1)


class PointNet(PlannedNetwork):
    """Gives logits (B, num_classes). The defaults are the published network.

    transforms: whether it learns to turn the points, and then their features.
    orthogonality: the weight of the loss that keeps the second of those matrices near a rotation.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        *,
        dim: int = 3,
        transforms: bool = True,
        orthogonality: NonNegativeFloat = 0.001,
        dropout: Dropout = 0.3,
        native: bool = True,
    ) -> None:
        super().__init__(in_channels, dropout)
        self.turn_points = _Transform(dim, native) if transforms else None
        self.each = shared_mlp(dim + in_channels, _POINT_WIDTH, _POINT_WIDTH, bias=True)
        self.turn_features = _Transform(_POINT_WIDTH, native) if transforms else None
        self.summary = _Summary(_POINT_WIDTH, dropout, native)
        self.head = nn.Linear(_DENSE_WIDTHS[-1], num_classes)
        self._orthogonality = orthogonality
        self._matrix: Tensor | None = None

    def describe(self, points: Tensor, features: Tensor | None, neighborhoods: Neighborhoods) -> Tensor:
        inputs = points.to(self.head.weight.dtype)
        if self.turn_points:
            inputs = inputs @ self.turn_points(inputs, points)
        if features is not None:
            inputs = torch.cat([inputs, features], dim=2)
        hidden = self.each(inputs.flatten(0, 1)).unflatten(0, points.shape[:2])
        if self.turn_features:
            matrix = self.turn_features(hidden, points)
            hidden, self._matrix = hidden @ matrix, matrix if self.training else None
        described: Tensor = self.summary(hidden, points)
        return described

    def extra_loss(self, progress: float) -> Tensor | float:
        """Of the last training call. As published, it is a sum over a batch, but of 32 whatever the real size."""
        matrix, self._matrix = self._matrix, None
        if matrix is None:
            return 0.0
        skew = matrix @ matrix.mT - torch.eye(_POINT_WIDTH, device=matrix.device)
        return self._orthogonality * skew.square().sum((1, 2)).mean() * _PUBLISHED_BATCH / 2
