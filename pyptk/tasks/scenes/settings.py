"""What can be set for scenes. docs/settings.md explains each key."""

from typing import Annotated, Any

from pydantic import BeforeValidator, ByteSize, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from pyptk.contracts.settings import split_names
from pyptk.data.transforms import Rotation
from pyptk.tasks.settings import LabellingOptions, SampleSettings, Share


class SceneSettings(SampleSettings):
    """The [samples] table. In a model's description, `voxel`, `column` and `held_out` have been filled in."""

    VARIABLE = ("offset", "rotate", "mirror", "stretch", "field_noise", "field_dropout", "color_jitter")

    label_field: str | None = None
    points: Annotated[int, Field(ge=16, le=1 << 20)] = 8192
    voxel: PositiveFloat | None = None
    column: PositiveFloat | None = None
    context: PositiveFloat = 16.0
    geometry: bool = True
    replace: bool = False
    offset: Annotated[float, Field(ge=0, lt=0.5)] = 0.3
    rotate: Rotation = "up"
    mirror: bool = True
    stretch: NonNegativeFloat = 0.1
    varied: Annotated[float, Field(ge=0, lt=1)] = 0.5
    variants: Annotated[int, Field(ge=1, le=100)] = 6
    relief: NonNegativeFloat = 0.7
    field_noise: NonNegativeFloat = 0.3
    field_dropout: Share = 0.2
    color_jitter: Share = 0.0
    balance: Share = 0.5
    weighting: Share = 0.25
    per_epoch: Annotated[int, Field(ge=2)] | None = None
    most_voxels: Annotated[int, Field(ge=1000)] | None = None
    step: PositiveFloat | None = None
    held_out: Share | None = None


def _codes(value: Any) -> list[str]:
    return [name for name in split_names(value) if name.lower() != "none"]


class SceneOptions(LabellingOptions):
    max_memory: ByteSize = ByteSize(2 << 30)
    keep_classes: Annotated[tuple[NonNegativeInt, ...], BeforeValidator(_codes)] | None = None
    upgrade: bool = False
    skip_existing: bool = False
