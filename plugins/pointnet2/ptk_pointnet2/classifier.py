"""The object classifiers of Qi et al. 2017b and Filipović et al. 2018."""

from functools import partial

from pydantic import NonNegativeFloat
from torch import Tensor, nn

from ptk_pointnet2.abstraction import whole_clouds
from ptk_pointnet2.encoder import Encoder, Scales, dense_layers
from pyptk.contracts.plan import Sampler
from pyptk.nn import Dropout, Neighborhoods, PlannedNetwork, Sizes


class Classifier(PlannedNetwork):
    """Set abstractions, one more over all that is left, and dense layers, giving logits (B, num_classes).

    The defaults are the published single-scale network, for clouds in the unit ball.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        *,
        dim: int = 3,
        points: Sizes = (512, 128),
        scales: Scales = (((0.2, 32, (64, 64, 128)),), ((0.4, 64, (128, 128, 256)),)),
        global_widths: Sizes = (256, 512, 1024),
        head_widths: Sizes = (512, 256),
        dropout: Dropout = 0.5,
        sampler: Sampler = "farthest",
        offset_gain: NonNegativeFloat = 0.0,
        native: bool = True,
    ) -> None:
        super().__init__(in_channels, dropout)
        self.encoder = Encoder(
            in_channels, points, scales, dim=dim, sampler=sampler, offset_gain=offset_gain, native=native
        )
        self.plan = self.encoder.plan
        self.overall = self.encoder.overall(global_widths)
        self.dense = dense_layers(global_widths[-1], head_widths, dropout)
        self.head = nn.Linear(head_widths[-1], num_classes)

    def describe(self, points: Tensor, features: Tensor | None, neighborhoods: Neighborhoods) -> Tensor:
        *_, (centres, pooled) = self.encoder.levels(features, neighborhoods)
        described: Tensor = self.dense(self.overall(pooled, whole_clouds(centres))[:, 0])
        return described


multi_scale = partial(
    Classifier,
    scales=(
        ((0.1, 16, (32, 32, 64)), (0.2, 32, (64, 64, 128)), (0.4, 128, (64, 96, 128))),
        ((0.2, 32, (64, 64, 128)), (0.4, 64, (128, 128, 256)), (0.8, 128, (128, 128, 256))),
    ),
    dropout=0.6,
)

for_views = partial(
    Classifier,
    points=(256, 64),
    scales=(
        ((0.1, 32, (8, 16, 16)), (0.2, 64, (16, 32, 32)), (0.4, 128, (32, 64, 64))),
        ((0.2, 16, (64, 64, 128)), (0.4, 32, (128, 128, 256)), (0.8, 64, (128, 128, 256))),
    ),
    global_widths=(256, 256, 256),
    head_widths=(256, 128),
    dropout=0.4,
)
