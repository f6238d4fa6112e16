"""The large segmentation network of Boulch 2020."""

import torch
from pydantic import NonNegativeInt
from torch import Tensor, nn

from ptk_convpoint.network import LayerSettings, Network
from pyptk.contracts.plan import Sampler, Step
from pyptk.errors import UsageError
from pyptk.nn import Dropout, Neighborhoods, Sizes, shared_mlp


class Segmenter(Network):
    """An encoder and a decoder with skips, giving logits (B, N, num_classes). The defaults are the published network.

    The first convolution keeps every point, and the others have `points`. The decoder's lists run from coarse to fine.
    point_width: if not 0, each point's own features also pass an MLP of that width, and meet the rest in another.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        *,
        dim: int = 3,
        layer: str = "convpoint",
        layer_settings: LayerSettings = None,
        widths: Sizes = (64, 64, 64, 64, 128, 128, 128),
        points: Sizes = (2048, 1024, 256, 64, 16, 8),
        neighbors: Sizes = (16, 16, 16, 16, 8, 8, 4),
        decoder_widths: Sizes = (128, 128, 64, 64, 64, 64),
        decoder_neighbors: Sizes = (4, 4, 4, 8, 8, 8),
        point_width: NonNegativeInt = 0,
        sampler: Sampler = "score",
        dropout: Dropout = 0.5,
    ) -> None:
        super().__init__(in_channels, layer, layer_settings, dropout, dim=dim, bias=False)
        if {len(neighbors) - 1, len(points), len(decoder_widths), len(decoder_neighbors)} != {len(widths) - 1}:
            raise UsageError(
                "model.widths and model.neighbors need one entry per level, and the other lists one fewer."
            )
        source, channels = None, max(in_channels, 1)
        self.own = shared_mlp(channels, point_width, point_width) if point_width else None
        for level, (width, count, k) in enumerate(zip(widths, (None, *points), neighbors, strict=True)):
            self._add(f"cv{level}", Step(source=source, count=count, k=k, sampler=sampler), channels, width)
            source, channels = f"cv{level}", width
        for level, width, k in zip(reversed(range(len(points))), decoder_widths, decoder_neighbors, strict=True):
            self._add(f"cv{level}d", Step(source=f"cv{level + 1}", queries=f"cv{level}", k=k), channels, width)
            channels = width + widths[level]
        self.meet = shared_mlp(channels + point_width, point_width) if point_width else None
        self.head = nn.Linear(point_width or channels, num_classes)

    def _convolve(self, features: Tensor, neighborhoods: Neighborhoods) -> Tensor:
        pieces = [features]
        encoded: dict[str, Tensor] = {}
        for name, block in self.blocks.items():
            hidden = block(torch.cat(pieces, dim=2) if len(pieces) > 1 else pieces[0], neighborhoods[name])
            skip = self.plan[name].queries
            pieces = [hidden, encoded.pop(skip)] if skip else [encoded.setdefault(name, hidden)]
        if not (self.own and self.meet):
            return torch.cat(pieces, dim=2)
        rows = [*(piece.flatten(0, 1) for piece in pieces), self.own(features.flatten(0, 1))]
        met: Tensor = self.meet(torch.cat(rows, dim=1)).unflatten(0, features.shape[:2])
        return met
