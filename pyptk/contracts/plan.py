"""A model's geometry as plain data, which `ops.neighborhoods` executes without torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Sampler = Literal["score", "random", "farthest"]
INPUT = ""
"""As a step's `queries`: the model's input points."""


@dataclass(frozen=True, kw_only=True)
class Step:
    """Choose queries among some points, and find each query's k nearest of those points.

    source: the earlier step whose queries are these points, or None for the model's input.
    count: how many queries to choose. If it is None, or there are no more points than that, all are kept in order.
    queries: an earlier step, or INPUT, whose queries to take instead of choosing, as a decoder does.
    radius: if given, up to k points within it, chosen by `keep` as in `ops.ball_query`.
    With fewer than k points, k is their number.
    """

    k: int
    source: str | None = None
    count: int | None = None
    sampler: Sampler = "score"
    queries: str | None = None
    radius: float | None = None
    keep: Literal["nearest", "first"] = "nearest"


Plan = Mapping[str, Step]
"""Steps by name, in order."""
