"""What can be set for parts. docs/settings.md explains each key."""

from typing import Annotated, Literal

from pydantic import Field

from pyptk.tasks.objects.settings import ObjectSettings
from pyptk.tasks.settings import LabellingOptions


class PartSettings(ObjectSettings):
    label_field: str | None = None
    points: Annotated[int, Field(ge=1, le=1 << 20)] = 2048
    views: Literal[0] = 0

    @property
    def renders(self) -> bool:
        return False


class PartOptions(LabellingOptions):
    category: str | None = None
