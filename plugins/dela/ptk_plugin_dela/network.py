"""What the classifier and the segmenter have in common."""

import torch
from torch import Tensor

from ptk_plugin_dela.blocks import compressed
from ptk_plugin_dela.encoder import Encoder, Layout
from pyptk.nn import Neighborhoods, PlannedNetwork

_USUAL_HEIGHT = 1.0


class Network(PlannedNetwork):
    """height: the factor of one more feature, the height above the cloud's lowest point, or 0 for none.

    height_shift: in training, up to this much is added to or taken from all of a cloud's heights.
    """

    def __init__(
        self, in_channels: int, dim: int, layout: Layout, dropout: float, height: float, height_shift: float = 0
    ) -> None:
        super().__init__(in_channels, dropout)
        self._height, self._height_shift, self._compress = height, height_shift, layout.compress
        self.encoder = Encoder(in_channels + bool(height), dim, layout)

    def stages(self, points: Tensor, features: Tensor | None, neighborhoods: Neighborhoods) -> list[Tensor]:
        if self._height:
            up = points[..., -1:]
            heights = ((up - up.amin(1, keepdim=True)) * self._height).to(self.head.weight.dtype)
            heights = compressed(heights, _USUAL_HEIGHT) if self._compress else heights
            if self.training and self._height_shift:
                heights = heights + torch.empty_like(heights[:, :1]).uniform_(-self._height_shift, self._height_shift)
            features = heights if features is None else torch.cat([features, heights], 2)
        found: list[Tensor] = self.encoder(features, neighborhoods)
        return found

    def extra_loss(self, progress: float) -> Tensor | float:
        return self.encoder.extra_loss(progress)
