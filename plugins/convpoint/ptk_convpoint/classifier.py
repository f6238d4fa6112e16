"""The object classifier of Boulch 2020."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, PositiveInt
from torch import Tensor, nn

from pyptk import ops
from pyptk.contracts.plan import Sampler, Step
from pyptk.errors import UsageError
from pyptk.nn import LayerBlock

Sizes = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]


class Classifier(nn.Module):
    """Convolutions on ever fewer points, then a linear head. The defaults are the published network.

    Convolution i has widths[i] channels at up to points[i] points, each with neighbors[i] neighbours.
    If the last leaves several points, their features are averaged. `layer_settings` goes by the layer's name,
    so that a recipe's settings for one layer do not reach another.

    points (B, N, dim), features (B, N, in_channels) or None -> logits (B, num_classes)
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        *,
        dim: int = 3,
        layer: str = "convpoint",
        layer_settings: dict[str, dict[str, Any]] | None = None,
        widths: Sizes = (64, 128, 256, 256, 512),
        points: Sizes = (1024, 256, 64, 16, 1),
        neighbors: Sizes = (32, 32, 16, 16, 16),
        sampler: Sampler = "score",
        dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5,
    ) -> None:
        super().__init__()
        if not len(widths) == len(points) == len(neighbors):
            raise UsageError("model.widths, model.points and model.neighbors must each have one entry per layer.")
        settings = {"dim": dim, "bias": True} | (layer_settings or {}).get(layer, {})
        self.in_channels = in_channels
        self.plan: dict[str, Step] = {}
        self.blocks = nn.ModuleDict()
        source, channels = None, max(in_channels, 1)
        for number, (width, count, k) in enumerate(zip(widths, points, neighbors, strict=True), start=1):
            name = f"cv{number}"
            self.plan[name] = Step(source=source, count=count, k=k, sampler=sampler)
            self.blocks[name] = LayerBlock(layer, channels, width, **settings)
            source, channels = name, width
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(channels, num_classes)

    def embed(
        self,
        points: Tensor,
        features: Tensor | None = None,
        *,
        seeds: Tensor | None = None,
        neighborhoods: Mapping[str, ops.Neighborhood[Tensor]] | None = None,
    ) -> Tensor:
        """(B, widths[-1]): what the head sees. `neighborhoods` is this model's plan, if it was executed ahead."""
        channels = 0 if features is None else features.shape[-1]
        if points.ndim != 3 or channels != self.in_channels:
            raise UsageError(
                f"This model takes points (B, N, D) with {self.in_channels} feature channels, "
                f"not {tuple(points.shape)} with {channels}."
            )
        if neighborhoods is None:
            neighborhoods = ops.neighborhoods(self.plan, points, seeds)
        hidden = features if features is not None and channels else self.head.weight.new_ones(*points.shape[:2], 1)
        for name, block in self.blocks.items():
            hidden = block(hidden, neighborhoods[name])
        return hidden.mean(1)

    def forward(
        self,
        points: Tensor,
        features: Tensor | None = None,
        *,
        seeds: Tensor | None = None,
        neighborhoods: Mapping[str, ops.Neighborhood[Tensor]] | None = None,
    ) -> Tensor:
        logits: Tensor = self.head(self.dropout(self.embed(points, features, seeds=seeds, neighborhoods=neighborhoods)))
        return logits
