"""A run's configuration, as config.toml lays it out."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from pyptk.contracts.settings import Settings

Fraction = Annotated[float, Field(ge=0, lt=1)]
Precision = Literal["auto", "32-true", "bf16-mixed", "16-mixed"]

DURATIONS = ("epochs", "minutes", "steps")


class Stage(Settings):
    """One table of [train.phases]."""

    share: PositiveFloat = 1.0
    learning_rate: PositiveFloat | None = None
    samples: dict[str, Any] = Field(default_factory=dict)


class Training(Settings):
    """The [train] table. docs/settings.md explains each key."""

    epochs: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    steps: PositiveInt | None = None
    batch_size: Annotated[int, Field(ge=2)] = 32
    learning_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.05
    schedule: Literal["cosine", "steps", "staircase"] = "cosine"
    warmup: Fraction = 0.05
    milestones: tuple[Fraction, ...] = ()
    stair_samples: PositiveInt = 200_000
    stair_decay: Annotated[float, Field(gt=0, le=1)] = 0.7
    least_learning_rate: NonNegativeFloat = 0.0
    norm_staircase: bool = False
    frozen_norm: Fraction = 0.0
    phases: dict[Annotated[str, Field(pattern=r"^[a-z0-9_-]{1,40}$")], Stage] = Field(default_factory=dict)
    patience: PositiveInt | None = None
    validate_every: PositiveInt | None = None
    label_smoothing: Fraction = 0.2
    validation: Fraction = 0.1
    votes: PositiveInt = 8
    precision: Precision = "auto"
    workers: NonNegativeInt | None = None
    checkpoint_seconds: NonNegativeFloat = 30.0


class Config(Settings):
    """The tables that are plain dicts here are checked by their owners: the two plugins, and the task."""

    recipe: str = "default"
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    init_from: str | None = None
    parts: dict[str, str] = Field(default_factory=dict)
    model: dict[str, Any] = Field(default_factory=dict)
    dataset: dict[str, Any] = Field(default_factory=dict)
    samples: dict[str, Any] = Field(default_factory=dict)
    train: Training = Training()


def overlay(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge partial configurations; later ones win. One that sets the run's length replaces any earlier length."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            earlier = merged.get(key)
            if isinstance(value, Mapping) and isinstance(earlier, Mapping):
                if key == "train" and value.keys() & DURATIONS:
                    earlier = {name: setting for name, setting in earlier.items() if name not in DURATIONS}
                value = overlay(earlier, value)
            merged[key] = value
    return merged
