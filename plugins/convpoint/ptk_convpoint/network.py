"""What ConvPoint's networks share: convolutions that follow a plan, and a linear head."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, PositiveInt
from torch import Tensor, nn

from pyptk import ops, registry
from pyptk.contracts.plan import Step
from pyptk.errors import UsageError, unknown_name
from pyptk.nn import LayerBlock

Sizes = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
LayerSettings = dict[str, dict[str, Any]] | None
"""By the layer's name, so that a recipe's settings for one layer do not reach another."""
Neighborhoods = Mapping[str, ops.Neighborhood[Tensor]]


def layer_arguments(layer: str, layer_settings: LayerSettings, **context: Any) -> dict[str, Any]:
    for name in (layer_settings or {}).keys() - {layer, *registry.layers.names()}:
        raise UsageError(unknown_name("layer in model.layer_settings", name, registry.layers.names()))
    return context | (layer_settings or {}).get(layer, {})


class Network(nn.Module, ABC):
    """points (B, N, dim), features (B, N, in_channels) or None -> logits. Without features, it is fed ones."""

    head: nn.Linear

    def __init__(
        self, in_channels: int, layer: str, layer_settings: LayerSettings, dropout: float, **context: Any
    ) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.plan: dict[str, Step] = {}
        self.blocks = nn.ModuleDict()
        self.dropout = nn.Dropout(dropout)
        self._layer, self._settings = layer, layer_arguments(layer, layer_settings, **context)

    def _add(self, name: str, step: Step, in_channels: int, out_channels: int) -> None:
        self.plan[name] = step
        self.blocks[name] = LayerBlock(self._layer, in_channels, out_channels, **self._settings)

    @abstractmethod
    def _describe(self, features: Tensor, neighborhoods: Neighborhoods) -> Tensor:
        """The network proper: from its input channels to what the head sees."""

    def embed(
        self,
        points: Tensor,
        features: Tensor | None = None,
        *,
        seeds: Tensor | None = None,
        neighborhoods: Neighborhoods | None = None,
    ) -> Tensor:
        """What the head sees. `neighborhoods` is this model's plan, if it was executed ahead."""
        channels = 0 if features is None else features.shape[-1]
        if points.ndim != 3 or channels != self.in_channels:
            raise UsageError(
                f"This model takes points (B, N, D) with {self.in_channels} feature channels, "
                f"not {tuple(points.shape)} with {channels}."
            )
        if features is None or not channels:
            features = self.head.weight.new_ones(*points.shape[:2], 1)
        return self._describe(features, neighborhoods or ops.neighborhoods(self.plan, points, seeds))

    def forward(
        self,
        points: Tensor,
        features: Tensor | None = None,
        *,
        seeds: Tensor | None = None,
        neighborhoods: Neighborhoods | None = None,
    ) -> Tensor:
        logits: Tensor = self.head(self.dropout(self.embed(points, features, seeds=seeds, neighborhoods=neighborhoods)))
        return logits
