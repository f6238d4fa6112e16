"""The object network."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from ptk_plugin_dela.blocks import Norm, hidden_layers, linear
from ptk_plugin_dela.encoder import Layout
from ptk_plugin_dela.network import Network
from pyptk.contracts.plan import Sampler
from pyptk.nn import Dropout, Neighborhoods, Sizes


class Classifier(Network):
    """Gives logits (B, num_classes). The defaults are the published network for ModelNet40."""

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        *,
        dim: int = 3,
        widths: Sizes = (96, 192, 384),
        depths: Sizes = (4, 4, 4),
        points: tuple[PositiveInt, ...] = (256, 64),
        neighbors: PositiveInt = 20,
        first_code: tuple[PositiveInt, ...] = (24, 48),
        later_code: Sizes = (12, 24, 48),
        head_widths: Sizes = (2048, 512, 256),
        scale: PositiveFloat = 40.0,
        spreads: tuple[PositiveFloat, ...] = (2.8, 5.3, 10.0),
        guess_weight: NonNegativeFloat = 1 / 3,
        drop: Dropout = 0.15,
        dropout: Dropout = 0.5,
        height: NonNegativeFloat = 4.0,
        height_shift: NonNegativeFloat = 0.8,
        skip_input: bool = False,
        training_sampler: Sampler = "random",
    ) -> None:
        layout = Layout(
            widths=widths,
            depths=depths,
            points=points,
            neighbors=neighbors,
            first_code=first_code,
            later_code=later_code,
            scale=scale,
            spreads=spreads,
            guess_weight=guess_weight,
            drop=drop,
            skip_input=skip_input,
        )
        super().__init__(in_channels, dim, layout, dropout, height, height_shift)
        self.plan, self.training_plan = layout.plan("farthest"), layout.plan(training_sampler)
        self.widen = nn.Sequential(Norm(widths[-1]), linear(widths[-1], head_widths[0], bias=True), nn.GELU())
        self.dense = nn.Sequential(*hidden_layers(*head_widths))
        self.head = linear(head_widths[-1], num_classes, bias=True)

    def describe(self, points: Tensor, features: Tensor | None, neighborhoods: Neighborhoods) -> Tensor:
        described: Tensor = self.dense(self.widen(self.stages(points, features, neighborhoods)[-1]).amax(1))
        return described
