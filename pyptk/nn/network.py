"""A base for models whose geometry is a plan."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from pyptk import ops
from pyptk.contracts.plan import Step
from pyptk.errors import UsageError
from pyptk.nn.dropout import QuickDropout

Sizes = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
Neighborhoods = Mapping[str, ops.Neighborhood[Tensor]]


class PlannedNetwork(nn.Module, ABC):
    """points (B, N, dim), features (B, N, in_channels) or None -> head(dropout(what `describe` gives)).

    `describe` gets `channels` features: `positions` coordinates, the given ones, and the category's one-hot.
    """

    head: nn.Linear
    training_plan: dict[str, Step] | None = None

    def __init__(self, in_channels: int, dropout: float, *, positions: int = 0, categories: int = 0) -> None:
        super().__init__()
        self.in_channels, self.channels = in_channels, positions + in_channels + categories
        self.positions, self.categories = positions, categories
        self.plan: dict[str, Step] = {}
        self.dropout = QuickDropout(dropout)

    @abstractmethod
    def describe(self, points: Tensor, features: Tensor | None, neighborhoods: Neighborhoods) -> Tensor:
        """The network proper, given its plan's neighbourhoods."""

    def embed(
        self,
        points: Tensor,
        features: Tensor | None = None,
        *,
        seeds: Tensor | None = None,
        category: Tensor | None = None,
        neighborhoods: Neighborhoods | None = None,
    ) -> Tensor:
        """What the head sees. `neighborhoods` is this model's plan, if it was executed ahead."""
        channels = 0 if features is None else features.shape[-1]
        if points.ndim != 3 or channels != self.in_channels:
            raise UsageError(
                f"This model takes points (B, N, D) with {self.in_channels} feature channels, "
                f"not {tuple(points.shape)} with {channels}."
            )
        plan = (self.training and self.training_plan) or self.plan
        neighborhoods = neighborhoods or (ops.neighborhoods(plan, points, seeds) if plan else {})
        dtype = self.head.weight.dtype
        inputs = [points.to(dtype)] * bool(self.positions) + ([features] if features is not None and channels else [])
        if self.categories:
            if category is None:
                raise UsageError("This model needs each cloud's category, (B,).")
            one_hot = category[:, None, None] == torch.arange(self.categories, device=category.device)
            inputs.append(one_hot.to(dtype).expand(-1, points.shape[1], -1))
        return self.describe(
            points, torch.cat(inputs, 2) if len(inputs) > 1 else next(iter(inputs), None), neighborhoods
        )

    def forward(
        self,
        points: Tensor,
        features: Tensor | None = None,
        *,
        seeds: Tensor | None = None,
        category: Tensor | None = None,
        neighborhoods: Neighborhoods | None = None,
    ) -> Tensor:
        embedded = self.embed(points, features, seeds=seeds, category=category, neighborhoods=neighborhoods)
        logits: Tensor = self.head(self.dropout(embedded))
        return logits
