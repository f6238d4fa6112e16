"""What a plugin makes of weights that another code base trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyptk.contracts.card import Feature
from pyptk.contracts.dataset import Axis


@dataclass(frozen=True, kw_only=True)
class Foreign:
    """state: a state dict. parts: those of the networks that it builds on, by name.

    benchmark: whether it may be taken to be of a published dataset. Not if the user has named its classes.
    """

    state: Mapping[str, Any]
    parts: Mapping[str, Mapping[str, Any]]
    benchmark: bool


@dataclass(frozen=True, kw_only=True)
class Converted:
    """weights, settings: the model's. outputs: how many it has.

    features: each set of inputs that the weights could have had, by a name for users to choose it by.
    dataset: the registered one that they were evidently trained on. order: its classes, if not in its own order.
    up: the axis that the network had as its vertical. samples: [samples] settings, over the `paper` recipe's.
    """

    weights: Mapping[str, Any]
    settings: Mapping[str, Any]
    outputs: int
    features: Mapping[str, Sequence[Feature]]
    dim: int = 3
    dataset: str | None = None
    order: Sequence[str] = ()
    up: Axis = "z"
    samples: Mapping[str, Any] = field(default_factory=dict)
