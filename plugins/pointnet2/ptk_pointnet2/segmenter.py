"""The segmentation networks of Qi et al. 2017b."""

from functools import partial

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from ptk_pointnet2.abstraction import whole_clouds
from ptk_pointnet2.encoder import Encoder, Scales
from pyptk import registry
from pyptk.contracts.plan import INPUT, Sampler, Step
from pyptk.errors import UsageError
from pyptk.nn import Dropout, Neighborhoods, PlannedNetwork, Sizes, shared_mlp
from pyptk.ops import Neighborhood

_INTERPOLATED_POINTS = 3


class Segmenter(PlannedNetwork):
    """Set abstractions down and feature propagations up, giving logits (B, N, num_classes).

    The defaults are the published one for scenes, whose radii are for columns 1 wide: they are multiplied by `extent`.
    global_widths: of one more abstraction, over all that is left. decoder_widths: from coarse to fine.
    positions: the coordinates are features too.
    category, skip_positions, skip_input: the last propagation also sees, in this order, the category's one-hot, and
    each point's coordinates and features.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        *,
        dim: int = 3,
        extent: float = 1.0,
        num_categories: int = 1,
        points: Sizes = (1024, 256, 64, 16),
        scales: Scales = (
            ((0.1, 32, (32, 32, 64)),),
            ((0.2, 32, (64, 64, 128)),),
            ((0.4, 32, (128, 128, 256)),),
            ((0.8, 32, (256, 256, 512)),),
        ),
        global_widths: tuple[PositiveInt, ...] = (),
        decoder_widths: tuple[Sizes, ...] = ((256, 256), (256, 256), (256, 128), (128, 128, 128)),
        head_widths: Sizes = (128,),
        positions: bool = False,
        category: bool = False,
        skip_positions: bool = False,
        skip_input: bool = False,
        dropout: Dropout = 0.5,
        sampler: Sampler = "farthest",
        offset_gain: NonNegativeFloat = 0.0,
        native: bool = True,
    ) -> None:
        super().__init__(in_channels, dropout, positions=dim * positions, categories=num_categories * category)
        if len(decoder_widths) != len(points) + bool(global_widths):
            raise UsageError("model.decoder_widths needs an entry for each of model.points, and for a global level.")
        own = self.channels - self.categories
        self.encoder = Encoder(
            own, points, scales, dim=dim, sampler=sampler, offset_gain=offset_gain, native=native, extent=extent
        )
        self.overall = self.encoder.overall(global_widths) if global_widths else None
        self.plan = dict(self.encoder.plan)
        self._skip_input, self._skip_positions, self.decoder = skip_input, skip_positions, nn.ModuleDict()

        channels, *skipped = reversed([*self.encoder.widths[1:], *global_widths[-1:]])
        skipped.append(self.categories + dim * skip_positions + own * skip_input)
        for level, widths, skip in zip(range(len(skipped), 0, -1), decoder_widths, skipped, strict=True):
            if level <= len(points):
                finer = f"sa{level - 1}" if level > 1 else INPUT
                self.plan[f"fp{level}"] = Step(source=f"sa{level}", queries=finer, k=_INTERPOLATED_POINTS)
            self.decoder[f"fp{level}"] = registry.layers.create(
                "pyptk:feature-propagation",
                in_channels=channels,
                out_channels=widths[-1],
                skip_channels=skip,
                hidden=widths[:-1],
                native=native,
            )
            channels = widths[-1]
        self.dense = shared_mlp(channels, *head_widths, bias=True)
        self.head = nn.Linear(head_widths[-1], num_classes)

    def describe(self, points: Tensor, features: Tensor | None, neighborhoods: Neighborhoods) -> Tensor:
        every = points[..., :0].to(self.head.weight.dtype) if features is None else features
        own, one_hot = every.split([self.channels - self.categories, self.categories], dim=2)
        centres, encoded = zip(*self.encoder.levels(own if own.shape[2] else None, neighborhoods), strict=True)
        finest = [one_hot, *[points.to(own.dtype)] * self._skip_positions, *[own] * self._skip_input]
        *skips, hidden = torch.cat(finest, dim=2), *encoded

        near = dict(neighborhoods)
        if self.overall:
            group = whole_clouds(centres[-1])
            skips, hidden = [*skips, hidden], self.overall(hidden, group)
            near[f"fp{len(skips)}"] = Neighborhood(group.queries, group.points, group.indices.mT * 0)
        for (name, layer), skip in zip(self.decoder.items(), reversed(skips), strict=True):
            hidden = layer(hidden, near[name], skip if skip.shape[2] else None)
        described: Tensor = self.dense(hidden.flatten(0, 1)).unflatten(0, points.shape[:2])
        return described


for_parts = partial(
    Segmenter,
    points=(512, 128),
    scales=(((0.2, 64, (64, 64, 128)),), ((0.4, 64, (128, 128, 256)),)),
    global_widths=(256, 512, 1024),
    decoder_widths=((256, 256), (256, 128), (128, 128, 128)),
    skip_positions=True,
    skip_input=True,
)
