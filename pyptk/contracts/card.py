"""What a model file says about itself: all that prediction needs besides the weights."""

import base64
import struct
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from pyptk.contracts.dataset import Axis
from pyptk.contracts.settings import Settings


class Class(Settings):
    """One output of the model, and the user's labels that it stands for."""

    name: str
    codes: tuple[str, ...]
    category: str | None = None
    """Of the objects that it is a part of."""


class Feature(Settings):
    """One input channel: (the field of that name - mean) / scale."""

    name: str
    mean: float = 0.0
    scale: PositiveFloat = 1.0


class Description(Settings):
    """What a task learned of the training data."""

    task: str
    classes: Annotated[tuple[Class, ...], Field(min_length=1)]
    categories: tuple[Class, ...] = ()
    """For parts: the kinds of object. The classes are the parts of each in turn."""
    features: tuple[Feature, ...]
    dim: Annotated[int, Field(ge=2, le=3)]
    up: Axis
    mesh_up: Axis
    units: str | None
    mesh_units: str | None = None
    """Those of the meshes that views were rendered from. `units` are then a camera's."""
    spacing: PositiveFloat | None = None
    """Between a scene's points, in metres."""
    spreads: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    """The least and greatest RMS radius of the training objects, in metres."""
    samples: dict[str, Any]
    """The task's settings."""
    trained_on: str = Field(repr=False)
    """Base64 of an 8-byte digest per training cloud, so that evaluation can leave those out."""

    def digests(self) -> set[int]:
        return {digest for (digest,) in struct.iter_unpack("<q", base64.b64decode(self.trained_on))}

    @staticmethod
    def pack(digests: Iterable[int]) -> str:
        return base64.b64encode(b"".join(struct.pack("<q", digest) for digest in sorted(set(digests)))).decode()


class ModelReference(Settings):
    """How to rebuild the network. `package` is None for a module that never was registered."""

    name: str
    package: str | None
    settings: dict[str, Any]
    layers: dict[str, str] = Field(default_factory=dict)
    """The package of each layer that it takes from the registry."""


class Card(Settings):
    model: ModelReference
    data: Description
    dataset: str | None
    """The registered dataset's name. A path is never stored: model files get passed on."""
    dataset_package: str | None = None
    dataset_settings: dict[str, int | float] = Field(default_factory=dict)
    """Its numbers alone, such as which fold is the test."""
    votes: PositiveInt
    steps: int
    steps_done: int
    pyptk_version: str
