"""The object classifier of Boulch 2020."""

from pydantic import NonNegativeInt
from torch import Tensor, nn

from ptk_convpoint.network import LayerSettings, Network, Radii, level_radii
from pyptk.contracts.plan import Sampler, Step
from pyptk.errors import UsageError
from pyptk.nn import Dropout, Neighborhoods, Sizes


class Classifier(Network):
    """Convolutions on ever fewer points, giving logits (B, num_classes). The defaults are the published network.

    Convolution i has widths[i] channels at up to points[i] points, each with neighbors[i] neighbours.
    If the last leaves several points, their features are averaged.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        *,
        dim: int = 3,
        layer: str = "convpoint",
        layer_settings: LayerSettings = None,
        widths: Sizes = (64, 128, 256, 256, 512),
        points: Sizes = (1024, 256, 64, 16, 1),
        neighbors: Sizes = (32, 32, 16, 16, 16),
        radii: Radii = None,
        residual: NonNegativeInt = 0,
        sampler: Sampler = "score",
        dropout: Dropout = 0.5,
    ) -> None:
        super().__init__(in_channels, layer, layer_settings, dropout, residual=residual, dim=dim, bias=True)
        if not len(widths) == len(points) == len(neighbors):
            raise UsageError("model.widths, model.points and model.neighbors must each have one entry per layer.")
        source, channels = None, max(in_channels, 1)
        levels = zip(widths, points, neighbors, level_radii(radii, len(widths)), strict=True)
        for number, (width, count, k, radius) in enumerate(levels, start=1):
            step = Step(source=source, count=count, k=k, sampler=sampler, radius=radius)
            self._add(f"cv{number}", step, channels, width)
            source, channels = f"cv{number}", width
        self.head = nn.Linear(channels, num_classes)

    def _convolve(self, features: Tensor, neighborhoods: Neighborhoods) -> Tensor:
        for name in self.blocks:
            features = self._run(name, features, neighborhoods)
        return features.mean(1)
