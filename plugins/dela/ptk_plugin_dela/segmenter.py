"""The scene network."""

import math
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from ptk_plugin_dela.blocks import Norm, kept, linear
from ptk_plugin_dela.encoder import Layout
from ptk_plugin_dela.network import Network
from pyptk import ops
from pyptk.contracts.plan import INPUT, Step
from pyptk.nn import Dropout, Neighborhoods, Sizes


class Segmenter(Network):
    """Gives logits (B, N, num_classes). The defaults are the published network for S3DIS, in columns 4 m wide."""

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        *,
        dim: int = 3,
        extent: float = 4.0,
        widths: Sizes = (64, 128, 256, 512),
        depths: Sizes = (4, 4, 8, 4),
        points: tuple[PositiveInt, ...] = (7500, 1875, 470),
        neighbors: PositiveInt = 24,
        first_code: tuple[PositiveInt, ...] = (16, 32),
        later_code: Sizes = (8, 16, 32),
        head_width: PositiveInt = 256,
        scale: PositiveFloat = 160.0,
        spreads: tuple[PositiveFloat, ...] = (1.6, 3.2, 6.4, 12.8),
        guess_weight: NonNegativeFloat = 0.25,
        drop: Dropout = 0.1,
        stage_dropout: Dropout = 0.15,
        height: NonNegativeFloat = 1.0,
        skip_input: bool = False,
        compress: bool = False,
        norm_momentum: Annotated[float, Field(gt=0, le=1)] = 0.02,
    ) -> None:
        layout = Layout(
            widths=widths,
            depths=depths,
            points=points,
            neighbors=neighbors,
            first_code=first_code,
            later_code=later_code,
            scale=scale / extent,
            spreads=spreads,
            guess_weight=guess_weight,
            drop=drop,
            skip_input=skip_input,
            compress=compress,
        )
        super().__init__(in_channels, dim, layout, 0, height)
        nearest = {
            f"up{level}": Step(source=f"stage{level}", queries=INPUT, k=1) for level in range(2, len(widths) + 1)
        }
        self.plan = layout.plan("farthest") | nearest
        self._dropouts = [stage_dropout * level / len(points) for level in range(1, len(widths))]
        self.terms = nn.ModuleList(
            nn.Sequential(Norm(width, math.sqrt(widths[0] / width)), linear(width, head_width)) for width in widths
        )
        self.activation = nn.Sequential(Norm(head_width), nn.GELU())
        self.head = linear(head_width, num_classes, bias=True)
        for module in self.modules():
            if isinstance(module, Norm):
                module.momentum = norm_momentum

    def describe(self, points: Tensor, features: Tensor | None, neighborhoods: Neighborhoods) -> Tensor:
        stages = self.stages(points, features, neighborhoods)
        total, *coarser = (term(stage) for term, stage in zip(self.terms, stages, strict=True))
        for level, (term, rate) in enumerate(zip(coarser, self._dropouts, strict=True), start=2):
            copied = ops.gather(term, neighborhoods[f"up{level}"].indices[..., 0])
            total = total.addcmul(copied, kept(copied, rate, 2)) if self.training and rate else total + copied
        described: Tensor = self.activation(total)
        return described
