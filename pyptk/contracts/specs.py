"""The light descriptions that entry points name."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

Recipe = Mapping[str, Any]
"""Part of a run's configuration, laid out as in config.toml."""


@dataclass(frozen=True, kw_only=True)
class Spec:
    """A summary and a factory. Give the factory as "module:name", so that it is imported only when used.

    The factory's parameters, with their annotations and defaults, are the plugin's typed settings, but for
    those named in CONTEXT: the caller supplies these, to a factory that takes them.
    """

    CONTEXT: ClassVar[tuple[str, ...]] = ()

    summary: str
    factory: str | Callable[..., Any]

    def load_factory(self) -> Callable[..., Any]:
        return pkgutil.resolve_name(self.factory) if isinstance(self.factory, str) else self.factory


@dataclass(frozen=True, kw_only=True)
class LayerSpec(Spec):
    """A torch module: layer(features (B, N, in_channels), Neighborhood) -> (B, Q, out_channels)."""

    CONTEXT = ("in_channels", "out_channels", "dim", "bias", "radius")


@dataclass(frozen=True, kw_only=True)
class ModelSpec(Spec):
    """A torch module: model(points (B, N, D), features (B, N, in_channels) or None) -> logits.

    importer: "module:name" of a function from `imported.Foreign` weights to `Converted`, or to None if not its own.
    """

    CONTEXT = ("in_channels", "num_classes", "dim", "channel_names", "extent", "num_categories")

    task: str = "classification"
    recipes: Mapping[str, Recipe] = field(default_factory=dict)
    importer: str | None = None


@dataclass(frozen=True, kw_only=True)
class DatasetSpec(Spec):
    """A `Dataset`. `path` is the user's local copy, or None. Its recipes win over the model's.

    A recipe's table "for" holds more of them, each for the model of its name.
    outline: "module:name" of the same `Dataset` without its items, for when the data is not at hand.
    """

    CONTEXT = ("path",)

    task: str = "classification"
    recipes: Mapping[str, Recipe] = field(default_factory=dict)
    outline: str | None = None

    def load_outline(self) -> Any:
        return pkgutil.resolve_name(str(self.outline))
