"""The residual fusion of Boulch 2020: a network with colour, one without, and a small one that corrects their sum."""

import itertools
from collections.abc import Sequence
from typing import Any, Self

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from ptk_convpoint.network import LayerSettings, layer_arguments
from ptk_convpoint.segmenter import Segmenter
from pyptk import ops, registry
from pyptk.cloud import COLOR_FIELDS
from pyptk.errors import UsageError
from pyptk.nn import Dropout, LayerBlock, Neighborhoods, Sizes

_COLORS = ({*COLOR_FIELDS, "nir"}, {"intensity", "reflectance", "raw_reflectance"})
"""What the geometry network does not see: the first of these that there is."""
_PHASES = {"color": 1.0, "geometry": 1.0, "fusion": 0.4}


class Fusion(nn.Module):
    """Gives logits (B, N, num_classes). The defaults are the published network.

    color, geometry: the two segmenters' settings. widths, neighbors: of the convolutions that join them.
    unused_outputs: logits that the two have before those of the classes, as imported ones may.
    A cloud whose colour is NaN gets the geometry network's logits. Without `channel_names`, every channel is colour.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        *,
        channel_names: Sequence[str] | None = None,
        color: dict[str, Any] | None = None,
        geometry: dict[str, Any] | None = None,
        layer: str = "convpoint",
        layer_settings: LayerSettings = None,
        widths: Sizes = (96, 48),
        neighbors: PositiveInt = 16,
        dropout: Dropout = 0.5,
        unused_outputs: NonNegativeInt = 0,
    ) -> None:
        super().__init__()
        names = list(("red",) * in_channels if channel_names is None else channel_names)
        hidden = next((group for group in _COLORS if group & set(names)), None)
        if not hidden:
            raise UsageError("A fusion needs colour or intensity in every training file. Use convpoint-seg.")
        self._color_channel = min(names.index(name) for name in hidden if name in names)
        shared = [place for place in range(in_channels) if not hidden.intersection(names[place : place + 1])]
        # On the device, or each step would wait to send it there.
        self._shared = nn.Buffer(torch.tensor(shared, dtype=torch.int64), persistent=False)
        self.optional_features = [name for name in names if name in hidden]
        self.parts = {"color": names, "geometry": [name for name in names if name not in hidden]}
        self.phases, self.phase = _PHASES, "fusion"

        self._unused, outputs = unused_outputs, unused_outputs + num_classes
        common = {"num_classes": outputs, "layer": layer, "layer_settings": layer_settings}
        self.color: Segmenter = _segmenter(in_channels=in_channels, **common | (color or {}))
        self.geometry: Segmenter = _segmenter(in_channels=len(shared), **common | (geometry or {}))
        # Sharing the neighbours halves the search.
        self.plan, self._k = self.color.plan, neighbors
        if self.geometry.plan != self.plan or neighbors > self.plan["cv0"].k:
            raise UsageError("Both networks need the same points and neighbors, and no fewer than model.neighbors.")

        if self.plan["cv0"].count:
            raise UsageError("A fusion joins its networks at every point, so they cannot have first_points.")
        channels = (self.color.head.in_features + self.geometry.head.in_features, *widths)
        arguments = layer_arguments(layer, layer_settings, bias=False)
        self.blocks = nn.ModuleList(LayerBlock(layer, *pair, **arguments) for pair in itertools.pairwise(channels))
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(widths[-1] + 2 * outputs, num_classes)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in self.parts:
            self.get_submodule(part).train(mode and self.phase == part)
        return self

    def forward(
        self,
        points: Tensor,
        features: Tensor,
        *,
        seeds: Tensor | None = None,
        neighborhoods: Neighborhoods | None = None,
    ) -> Tensor:
        near = neighborhoods or ops.neighborhoods(self.plan, points, seeds)
        inputs = {"color": features.nan_to_num(), "geometry": features[..., self._shared]}
        colorless = features[:, :1, self._color_channel, None].isnan()
        # Looking at the values would make the host wait for a GPU, and cannot be exported.
        looks = colorless.is_cpu and not torch.compiler.is_compiling()
        alone = "geometry" if looks and colorless.all() else self.phase
        if alone in inputs:
            logits: Tensor = self.get_submodule(alone)(points, inputs[alone], neighborhoods=near)
            return logits[..., self._unused :]

        with torch.no_grad():
            bases = (self.color, self.geometry)
            embedded = [
                base.embed(points, seen, neighborhoods=near) for base, seen in zip(bases, inputs.values(), strict=True)
            ]
            said = [base.head(hidden) for base, hidden in zip(bases, embedded, strict=True)]
        hidden, closest = torch.cat(embedded, dim=2), near["cv0"]._replace(indices=near["cv0"].indices[..., : self._k])
        for block in self.blocks:
            hidden = block(hidden, closest)
        correction = self.head(torch.cat([self.dropout(hidden), *said], dim=2))
        with_color, without = (logits[..., self._unused :] for logits in said)
        return torch.where(colorless, without, with_color + without + correction)


def _segmenter(**arguments: Any) -> Any:
    return registry.models.create("pyptk:convpoint-seg", **arguments)
