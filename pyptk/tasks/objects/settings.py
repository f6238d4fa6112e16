"""What can be set for objects. docs/settings.md explains each key."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from pyptk.contracts.dataset import Axis
from pyptk.data.transforms import Rotation
from pyptk.data.views.camera import Camera
from pyptk.tasks.settings import SampleSettings, Share

SIZE_FEATURE = "log_size"
"""The logarithm of a sample's RMS radius in metres."""
SHAPE_FEATURES = ("derived_nx", "derived_ny", "derived_nz", "derived_curvature")
DERIVED_FEATURES = (*SHAPE_FEATURES, SIZE_FEATURE)
"""Those that are no field of the files. They follow the others, in this order."""


class ObjectSettings(SampleSettings):
    """The [samples] table. In a model's description, what was left open has been decided."""

    VARIABLE = ("rotate", "mirror", "stretch", "tilt", "shear", "zoom", "shift", "occlusion", "jitter", "val_jitter")

    points: Annotated[int, Field(ge=1, le=1 << 20)] = 1024
    replace: bool = False
    rotate: Rotation | None = None
    mirror: bool = False
    stretch: NonNegativeFloat | None = None
    tilt: NonNegativeFloat = 0.0
    shear: NonNegativeFloat = 0.0
    zoom: NonNegativeFloat = 0.0
    shift: NonNegativeFloat = 0.0
    jitter: NonNegativeFloat = 0.0
    val_jitter: NonNegativeFloat = 0.0
    balance: Share = 0.3
    size: bool | None = None
    metres: bool = False
    geometry: bool = False
    model_up: Axis = "z"
    views: NonNegativeInt = 0
    class_views: PositiveInt | None = None
    scored_views: PositiveInt = 1000
    same_meshes: bool = False
    partial: bool = False
    occlusion: Share = 0.4
    camera: Camera = Camera()

    @property
    def renders(self) -> bool:
        """Whether a mesh stands for views of it."""
        return self.partial

    @property
    def pool_size(self) -> int:
        """How many of an object's points are kept to draw from."""
        return 2 * self.points
