"""What PointNet++'s networks share: set abstractions on ever fewer points."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from pyptk import registry
from pyptk.contracts.plan import Sampler, Step
from pyptk.errors import UsageError
from pyptk.nn import Neighborhoods, Sizes, shared_mlp

Scale = tuple[PositiveFloat, PositiveInt, Sizes]
"""A ball's radius, the most points that it keeps, and its MLP's widths."""
Scales = tuple[Annotated[tuple[Scale, ...], Field(min_length=1)], ...]
"""For each level."""


class Encoder(nn.ModuleList):
    """Level i has points[i] centres, named "sa<i + 1>" in the plan. Radii are multiplied by `extent`.

    offset_gain: if not 0, a ball's offsets are scaled to that radius. It changes how fast their weights learn.
    """

    def __init__(
        self,
        channels: int,
        points: Sizes,
        scales: Scales,
        *,
        dim: int,
        sampler: Sampler,
        offset_gain: float,
        native: bool,
        extent: float = 1.0,
    ) -> None:
        super().__init__()
        if len(points) != len(scales):
            raise UsageError("model.points and model.scales must each have one entry per level.")
        self.plan: dict[str, Step] = {}
        self.widths = [channels]
        self._steps: list[list[str]] = []
        self._overall = {"dim": dim, "native": native, "gains": [(offset_gain or 1) / extent]}
        source = None
        for level, (count, balls) in enumerate(zip(points, scales, strict=True), start=1):
            radii, sizes, mlps = zip(*balls, strict=True)
            first, *others = names = [f"sa{level}", *(f"sa{level}.{number}" for number in range(1, len(balls)))]
            for name, radius, k in zip(names, radii, sizes, strict=True):
                centres = first if name in others else None
                self.plan[name] = Step(
                    source=source,
                    count=count,
                    sampler=sampler,
                    queries=centres,
                    radius=radius * extent,
                    k=k,
                    keep="first",
                )
            gains = [offset_gain / (radius * extent) if offset_gain else 1 / extent for radius in radii]
            self.widths.append(sum(widths[-1] for widths in mlps))
            self.append(abstraction(*self.widths[-2:], dim=dim, mlps=mlps, gains=gains, native=native))
            self._steps.append(names)
            source = first

    def overall(self, widths: Sizes) -> nn.Module:
        """A layer for one group of all the last level's centres."""
        return abstraction(self.widths[-1], widths[-1], mlps=[widths], **self._overall)

    def levels(self, features: Tensor | None, neighborhoods: Neighborhoods) -> Iterator[tuple[Tensor, Tensor]]:
        """Each level's centres and their features, from fine to coarse."""
        for layer, names in zip(self, self._steps, strict=True):
            pooled = features = layer(features, [neighborhoods[name] for name in names])
            yield neighborhoods[names[0]].queries, pooled


def abstraction(in_channels: int, out_channels: int, **settings: object) -> nn.Module:
    layer: nn.Module = registry.layers.create(
        "pyptk:set-abstraction", in_channels=in_channels, out_channels=out_channels, **settings
    )
    return layer


def dense_layers(channels: int, widths: Sizes, dropout: float) -> nn.Sequential:
    """A classifier's fully connected layers, with dropout between them."""
    layers = nn.Sequential()
    for width in widths:
        layers.extend([nn.Dropout(dropout if layers else 0), *shared_mlp(channels, width, bias=True)])
        channels = width
    return layers
