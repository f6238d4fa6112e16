"""The settings and options that every task has."""

from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from pyptk.contracts.dataset import Axis
from pyptk.contracts.settings import Settings, split_names
from pyptk.data.units import Units
from pyptk.errors import UsageError
from pyptk.io.columns import field_names

Names = Annotated[tuple[str, ...], BeforeValidator(split_names)]
"""A list, or one text with commas."""

Share = Annotated[float, Field(ge=0, le=1)]


class SampleSettings(Settings):
    """The [samples] table."""

    VARIABLE: ClassVar[tuple[str, ...]] = ()
    """Those that only steer each draw, and so may differ between a run's phases."""

    classes: Names | None = None
    features: Names | None = None
    up: Axis | None = None
    units: Units | None = None

    def stored(self) -> dict[str, Any]:
        """For a model's description, which has what the first three came to in fields of its own."""
        return self.model_dump(mode="json", exclude={"classes", "features", "up"})


class Options(Settings):
    """Of evaluating and predicting."""

    votes: PositiveInt
    up: Axis | None = None
    units: Units | None = None
    seed: NonNegativeInt = 0
    overwrite: bool = False


class LabellingOptions(Options):
    """Of a task that labels every point."""

    label_field: str | None = None
    field: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,30}$")] | None = None
    confidence: bool = False

    def written_field(self, learned: str) -> str:
        name = self.field or learned
        if field_names([name])[0] in ("x", "y", "z", *(["confidence"] if self.confidence else [])):
            raise UsageError(f"--field cannot be '{name}'.")
        return name
