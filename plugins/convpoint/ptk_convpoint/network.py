"""What ConvPoint's networks share: convolutions that follow a plan."""

from abc import abstractmethod
from typing import Any

from torch import Tensor, nn

from pyptk import registry
from pyptk.contracts.plan import Step
from pyptk.errors import UsageError, unknown_name
from pyptk.nn import LayerBlock, Neighborhoods, PlannedNetwork

LayerSettings = dict[str, dict[str, Any]] | None
"""By the layer's name, so that a recipe's settings for one layer do not reach another."""


def layer_arguments(layer: str, layer_settings: LayerSettings, **context: Any) -> dict[str, Any]:
    for name in (layer_settings or {}).keys() - {layer, *registry.layers.names()}:
        raise UsageError(unknown_name("layer in model.layer_settings", name, registry.layers.names()))
    return context | (layer_settings or {}).get(layer, {})


class Network(PlannedNetwork):
    """Without features, it is fed ones."""

    def __init__(
        self, in_channels: int, layer: str, layer_settings: LayerSettings, dropout: float, **context: Any
    ) -> None:
        super().__init__(in_channels, dropout)
        self.blocks = nn.ModuleDict()
        self._layer, self._settings = layer, layer_arguments(layer, layer_settings, **context)

    def _add(self, name: str, step: Step, in_channels: int, out_channels: int) -> None:
        self.plan[name] = step
        self.blocks[name] = LayerBlock(self._layer, in_channels, out_channels, **self._settings)

    @abstractmethod
    def _convolve(self, features: Tensor, neighborhoods: Neighborhoods) -> Tensor: ...

    def describe(self, points: Tensor, features: Tensor | None, neighborhoods: Neighborhoods) -> Tensor:
        inputs = self.head.weight.new_ones(*points.shape[:2], 1) if features is None else features
        return self._convolve(inputs, neighborhoods)
