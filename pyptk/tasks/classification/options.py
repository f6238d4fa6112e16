"""The options of naming objects."""

from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, PositiveFloat, PositiveInt

from pyptk.contracts.settings import split_numbers
from pyptk.data.views.camera import Lens
from pyptk.tasks.settings import Options, Share

Plane = Annotated[tuple[float, float, float, float], BeforeValidator(split_numbers)]


class ObjectOptions(Options):
    TABLETOP_ONLY: ClassVar = ("largest", "top", "range", "plane", "intrinsics", "depth_scale")

    reject_below: Share = 0.0
    tabletop: bool = False
    largest: bool = False
    top: PositiveInt = 3
    range: PositiveFloat | None = None
    plane: Plane | Path | None = None
    intrinsics: Lens | None = None
    depth_scale: PositiveFloat | None = None
