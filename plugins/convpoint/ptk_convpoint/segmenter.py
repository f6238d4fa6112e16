"""The segmentation networks of Boulch 2020."""

from functools import partial

import torch
from pydantic import NonNegativeInt
from torch import Tensor, nn

from ptk_convpoint.network import LayerSettings, Network, Radii, level_radii
from pyptk.contracts.plan import INPUT, Sampler, Step
from pyptk.errors import UsageError
from pyptk.nn import Dropout, Neighborhoods, Sizes, shared_mlp


class Segmenter(Network):
    """An encoder and a decoder with skips, giving logits (B, N, num_classes). The defaults are the published large one.

    The first convolution keeps every point, and the others have `points`. The decoder's lists run from coarse to fine.
    first_points: if not 0, it has only so many, and one more convolution of the decoder goes back to all.
    positions: the coordinates are features too.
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
        first_points: NonNegativeInt = 0,
        points: Sizes = (2048, 1024, 256, 64, 16, 8),
        neighbors: Sizes = (16, 16, 16, 16, 8, 8, 4),
        decoder_widths: Sizes = (128, 128, 64, 64, 64, 64),
        decoder_neighbors: Sizes = (4, 4, 4, 8, 8, 8),
        point_width: NonNegativeInt = 0,
        positions: bool = False,
        radii: Radii = None,
        residual: NonNegativeInt = 0,
        sampler: Sampler = "score",
        dropout: Dropout = 0.5,
    ) -> None:
        super().__init__(
            in_channels,
            layer,
            layer_settings,
            dropout,
            residual=residual,
            positions=dim * positions,
            dim=dim,
            bias=False,
        )
        decoders = len(widths) - (not first_points)
        if {len(neighbors), len(points) + 1} != {len(widths)} or {len(decoder_widths), len(decoder_neighbors)} != {
            decoders
        }:
            raise UsageError(
                f"model.widths and model.neighbors need one entry per level, model.points one fewer, "
                f"and the decoder's lists {decoders}."
            )
        source, channels = None, max(self.channels, 1)
        self.own = shared_mlp(channels, point_width, point_width) if point_width else None
        levels = zip(widths, (first_points or None, *points), neighbors, level_radii(radii, len(widths)), strict=True)
        for level, (width, count, k, radius) in enumerate(levels):
            step = Step(source=source, count=count, k=k, sampler=sampler, radius=radius)
            self._add(f"cv{level}", step, channels, width)
            source, channels = f"cv{level}", width
        for level, width, k in zip(range(len(points) - 1, -2, -1), decoder_widths, decoder_neighbors, strict=False):
            name, queries = (f"cv{level}d", f"cv{level}") if level >= 0 else ("out", INPUT)
            self._add(name, Step(source=f"cv{level + 1}", queries=queries, k=k), channels, width)
            channels = width + (widths[level] if level >= 0 else 0)
        self.meet = shared_mlp(channels + point_width, point_width) if point_width else None
        self.head = nn.Linear(point_width or channels, num_classes)

    def _convolve(self, features: Tensor, neighborhoods: Neighborhoods) -> Tensor:
        pieces = [features]
        encoded: dict[str, Tensor] = {}
        for name in self.blocks:
            hidden = self._run(name, torch.cat(pieces, dim=2) if len(pieces) > 1 else pieces[0], neighborhoods)
            skip = self.plan[name].queries
            pieces = [hidden, encoded.pop(skip)] if skip else [encoded.setdefault(name, hidden)]
        if not (self.own and self.meet):
            return torch.cat(pieces, dim=2)
        rows = [*(piece.flatten(0, 1) for piece in pieces), self.own(features.flatten(0, 1))]
        met: Tensor = self.meet(torch.cat(rows, dim=1)).unflatten(0, features.shape[:2])
        return met


for_parts = partial(
    Segmenter,
    widths=(48, 48, 96, 96, 96),
    first_points=1024,
    points=(256, 64, 16, 8),
    neighbors=(16, 16, 8, 8, 4),
    decoder_widths=(96, 96, 48, 48, 48),
    decoder_neighbors=(4, 4, 4, 8, 8),
)
