"""What can be set for scenes. docs/settings.md explains each key."""

from typing import Annotated

from pydantic import ByteSize, Field, NonNegativeFloat, PositiveFloat

from pyptk.data.scenes.units import Units
from pyptk.data.transforms import Rotation
from pyptk.tasks.settings import Names, Options, SampleSettings, Share


class SceneSettings(SampleSettings):
    """The [samples] table. In a model's description, `voxel`, `column` and `held_out` have been filled in."""

    label_field: str | None = None
    units: Units | None = None
    points: Annotated[int, Field(ge=16, le=1 << 20)] = 8192
    voxel: PositiveFloat | None = None
    column: PositiveFloat | None = None
    geometry: bool = True
    rotate: Rotation = "up"
    mirror: bool = True
    stretch: NonNegativeFloat = 0.1
    thinned: Share = 0.15
    field_noise: NonNegativeFloat = 0.3
    field_dropout: Share = 0.2
    balance: Share = 0.5
    weighting: Share = 0.25
    most_voxels: Annotated[int, Field(ge=1000)] = 20_000_000
    held_out: Share | None = None


class SceneOptions(Options):
    units: Units | None = None
    label_field: str | None = None
    max_memory: ByteSize = ByteSize(2 << 30)
    field: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,30}$")] | None = None
    confidence: bool = False
    keep_classes: Names | None = None
    upgrade: bool = False
    skip_existing: bool = False
