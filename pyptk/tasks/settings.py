"""The settings and options that every task has."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from pyptk.contracts.dataset import Axis
from pyptk.contracts.settings import Settings


def split_names(value: Any) -> list[str]:
    parts = value if isinstance(value, list | tuple) else str(value).split(",")
    return [str(part).strip() for part in parts if str(part).strip()]


Names = Annotated[tuple[str, ...], BeforeValidator(split_names)]
"""A list, or one text with commas."""

Share = Annotated[float, Field(ge=0, le=1)]


class SampleSettings(Settings):
    """The [samples] table."""

    classes: Names | None = None
    features: Names | None = None
    up: Axis | None = None

    def stored(self) -> dict[str, Any]:
        """For a model's description, which has what these three came to in fields of its own."""
        return self.model_dump(mode="json", exclude=set(SampleSettings.model_fields))


class Options(Settings):
    """Of evaluating and predicting."""

    votes: PositiveInt
    up: Axis | None = None
    seed: NonNegativeInt = 0
    overwrite: bool = False
