"""What ConvPoint's networks share: convolutions that follow a plan."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from pydantic import PositiveFloat
from torch import Tensor, nn

from pyptk import registry
from pyptk.contracts.plan import Step
from pyptk.errors import UsageError, unknown_name
from pyptk.nn import LayerBlock, Neighborhoods, PlannedNetwork

LayerSettings = dict[str, dict[str, Any]] | None
"""By the layer's name, so that a recipe's settings for one layer do not reach another."""
Radii = tuple[PositiveFloat, ...] | None
"""If given, each convolution of the encoder sees its nearest points within that, and their true distances."""

_RESIDUAL_NEIGHBORS = 12


def layer_arguments(layer: str, layer_settings: LayerSettings, **context: Any) -> dict[str, Any]:
    for name in (layer_settings or {}).keys() - {layer, *registry.layers.names()}:
        raise UsageError(unknown_name("layer in model.layer_settings", name, registry.layers.names()))
    if "radius" in (layer_settings or {}).get(layer, {}):
        raise UsageError("Each layer has a radius of its own: set model.radii.")
    return context | (layer_settings or {}).get(layer, {})


class Network(PlannedNetwork):
    """Without features, it is fed ones. residual: blocks that follow each convolution of the encoder, on its points."""

    def __init__(
        self,
        in_channels: int,
        layer: str,
        layer_settings: LayerSettings,
        dropout: float,
        *,
        residual: int,
        positions: int = 0,
        **context: Any,
    ) -> None:
        super().__init__(in_channels, dropout, positions=positions)
        self.blocks, self.refiners = nn.ModuleDict(), nn.ModuleDict()
        self._layer, self._settings = layer, layer_arguments(layer, layer_settings, **context)
        self._residual = residual

    def _add(self, name: str, step: Step, in_channels: int, out_channels: int) -> None:
        self.plan[name] = step
        self.blocks[name] = LayerBlock(self._layer, in_channels, out_channels, radius=step.radius, **self._settings)
        if self._residual and step.queries is None and step.count != 1:
            self.plan[f"{name}r"] = Step(source=name, k=min(step.k, _RESIDUAL_NEIGHBORS))
            self.refiners[name] = nn.ModuleList(
                LayerBlock(self._layer, out_channels, out_channels, residual=True, **self._settings)
                for _ in range(self._residual)
            )

    def _run(self, name: str, features: Tensor, neighborhoods: Neighborhoods) -> Tensor:
        hidden: Tensor = self.blocks[name](features, neighborhoods[name])
        for block in self.refiners[name].children() if name in self.refiners else ():
            hidden = block(hidden, neighborhoods[f"{name}r"])
        return hidden

    @abstractmethod
    def _convolve(self, features: Tensor, neighborhoods: Neighborhoods) -> Tensor: ...

    def describe(self, points: Tensor, features: Tensor | None, neighborhoods: Neighborhoods) -> Tensor:
        inputs = self.head.weight.new_ones(*points.shape[:2], 1) if features is None else features
        return self._convolve(inputs, neighborhoods)


def level_radii(radii: Radii, levels: int) -> Sequence[float | None]:
    if radii and len(radii) != levels:
        raise UsageError("model.radii needs one entry for each of model.widths.")
    return radii or [None] * levels
