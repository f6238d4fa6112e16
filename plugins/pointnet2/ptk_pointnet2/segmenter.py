"""The semantic segmentation network of Qi et al. 2017b."""

from pydantic import NonNegativeFloat
from torch import Tensor, nn

from ptk_pointnet2.encoder import Encoder, Scales
from pyptk import registry
from pyptk.contracts.plan import INPUT, Sampler, Step
from pyptk.errors import UsageError
from pyptk.nn import Dropout, Neighborhoods, PlannedNetwork, Sizes, shared_mlp

_INTERPOLATED_POINTS = 3


class Segmenter(PlannedNetwork):
    """Set abstractions down and feature propagations up, giving logits (B, N, num_classes).

    The defaults are the published network, whose radii are for columns 1 wide: they are multiplied by `extent`.
    decoder_widths: from coarse to fine. skip_input: the last propagation also sees each point's own features.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        *,
        dim: int = 3,
        extent: float = 1.0,
        points: Sizes = (1024, 256, 64, 16),
        scales: Scales = (
            ((0.1, 32, (32, 32, 64)),),
            ((0.2, 32, (64, 64, 128)),),
            ((0.4, 32, (128, 128, 256)),),
            ((0.8, 32, (256, 256, 512)),),
        ),
        decoder_widths: tuple[Sizes, ...] = ((256, 256), (256, 256), (256, 128), (128, 128, 128)),
        head_widths: Sizes = (128,),
        skip_input: bool = False,
        dropout: Dropout = 0.5,
        sampler: Sampler = "farthest",
        offset_gain: NonNegativeFloat = 0.0,
        native: bool = True,
    ) -> None:
        super().__init__(in_channels, dropout)
        if len(decoder_widths) != len(points):
            raise UsageError("model.points and model.decoder_widths must each have one entry per level.")
        self.encoder = Encoder(
            in_channels, points, scales, dim=dim, sampler=sampler, offset_gain=offset_gain, native=native, extent=extent
        )
        self.plan = dict(self.encoder.plan)
        self.skip_input, self.decoder = skip_input, nn.ModuleDict()
        channels = self.encoder.widths[-1]
        for level, widths in zip(range(len(points), 0, -1), decoder_widths, strict=True):
            finer = f"sa{level - 1}" if level > 1 else INPUT
            self.plan[f"fp{level}"] = Step(source=f"sa{level}", queries=finer, k=_INTERPOLATED_POINTS)
            self.decoder[f"fp{level}"] = registry.layers.create(
                "pyptk:feature-propagation",
                in_channels=channels,
                out_channels=widths[-1],
                skip_channels=self.encoder.widths[level - 1] if level > 1 or skip_input else 0,
                hidden=widths[:-1],
                native=native,
            )
            channels = widths[-1]
        self.dense = shared_mlp(channels, *head_widths, bias=True)
        self.head = nn.Linear(head_widths[-1], num_classes)

    def describe(self, points: Tensor, features: Tensor | None, neighborhoods: Neighborhoods) -> Tensor:
        encoded = [pooled for _, pooled in self.encoder.levels(features, neighborhoods)]
        hidden, skips = encoded.pop(), [features if self.skip_input else None, *encoded]
        for name, layer in self.decoder.items():
            hidden = layer(hidden, neighborhoods[name], skips.pop())
        described: Tensor = self.dense(hidden.flatten(0, 1)).unflatten(0, points.shape[:2])
        return described
