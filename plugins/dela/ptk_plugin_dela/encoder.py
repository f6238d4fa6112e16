"""The stages that both networks share, and their auxiliary loss."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ptk_plugin_dela.blocks import (
    Downsample,
    FeedForward,
    Norm,
    PositionCode,
    ResidualPool,
    compressed,
    hidden_layers,
    linear,
)
from pyptk import ops
from pyptk.contracts.plan import Sampler, Step
from pyptk.errors import UsageError
from pyptk.nn import Neighborhoods

_GUESS_WIDTH = 32
_LAST_GUESS_SHARE = 0.003


@dataclass(frozen=True, kw_only=True)
class Layout:
    """README.md explains each field."""

    widths: Sequence[int]
    depths: Sequence[int]
    points: Sequence[int]
    neighbors: int
    first_code: Sequence[int]
    later_code: Sequence[int]
    scale: float
    spreads: Sequence[float]
    guess_weight: float
    drop: float
    skip_input: bool
    compress: bool = False

    def __post_init__(self) -> None:
        if not len(self.widths) == len(self.depths) == len(self.points) + 1 <= len(self.spreads):
            raise UsageError(
                "model.depths and model.spreads need an entry for each of model.widths, and model.points one fewer."
            )

    def plan(self, sampler: Sampler) -> dict[str, Step]:
        """`stageN` is a level's table of its own points, and `downN` that of those which the next level keeps."""
        steps = {"stage1": Step(k=self.neighbors)}
        for level, count in enumerate(self.points, start=1):
            steps[f"down{level}"] = Step(source=f"stage{level}", count=count, sampler=sampler, k=self.neighbors)
            steps[f"stage{level + 1}"] = Step(source=f"down{level}", k=self.neighbors)
        return steps


class Encoder(nn.Module):
    """features (B, N, channels) or None, and the plan's neighbourhoods -> each stage's features"""

    def __init__(self, channels: int, dim: int, layout: Layout) -> None:
        super().__init__()
        self._layout, widths = layout, layout.widths
        self.codes = nn.ModuleList(
            [
                PositionCode((dim + channels, *layout.first_code, widths[0]), widths[0], 0.8, project=False),
                *(PositionCode((dim, *layout.later_code), width, 0.2, project=True) for width in widths[1:]),
            ]
        )
        self.own = (
            nn.Sequential(linear(channels, widths[0]), Norm(widths[0])) if layout.skip_input and channels else None
        )
        self.downs = nn.ModuleList(itertools.starmap(Downsample, itertools.pairwise(widths)))
        rates = torch.linspace(0, layout.drop, sum(layout.depths), device="cpu").split(list(layout.depths))
        self.bodies = nn.ModuleList(_body(width, drops.tolist()) for width, drops in zip(widths, rates, strict=True))
        self.guesses = nn.ModuleList(
            nn.Sequential(*hidden_layers(width, _GUESS_WIDTH), linear(_GUESS_WIDTH, dim))
            for width in (widths if layout.guess_weight else ())
        )
        self._errors: list[Tensor] = []

    def forward(self, features: Tensor | None, neighborhoods: Neighborhoods) -> list[Tensor]:
        stages: list[Tensor] = []
        self._errors = []
        for level, (code, body) in enumerate(zip(self.codes, self.bodies, strict=True)):
            points, _, indices, _ = neighborhoods[f"stage{level + 1}"]
            offsets = (ops.gather(points, indices) - points[:, :, None]) * self._layout.scale
            if self._layout.compress:
                offsets = compressed(offsets, self._layout.spreads[level])
            offsets = offsets.to(next(code.parameters()).dtype)
            if stages:
                hidden = code(offsets) + self.downs[level - 1](stages[-1], neighborhoods[f"down{level}"])
            else:
                hidden = code(offsets if features is None else torch.cat([offsets, ops.gather(features, indices)], 3))
                hidden = hidden + self.own(features) if self.own else hidden
            for block in body.children():
                hidden = block(hidden, indices)
            stages.append(hidden)
            if self.training and self.guesses:
                self._errors.append(self._guess_error(level, hidden, indices, offsets))
        return stages

    def extra_loss(self, progress: float) -> Tensor | float:
        """Of the last training pass, which is then forgotten."""
        errors, self._errors = self._errors, []
        weight: float = self._layout.guess_weight * _LAST_GUESS_SHARE**progress
        return weight * sum(errors)

    def _guess_error(self, level: int, features: Tensor, indices: Tensor, offsets: Tensor) -> Tensor:
        """How badly one random neighbour's offset is told from the difference of the two points' features."""
        slots = torch.randint(indices.shape[2], (*indices.shape[:2], 1), device=indices.device)
        differences = ops.gather(features, indices.gather(2, slots)[..., 0]) - features
        wanted = offsets.take_along_dim(slots[..., None], 2)[:, :, 0] / self._layout.spreads[level]
        return nn.functional.mse_loss(self.guesses[level](differences).to(wanted.dtype), wanted)


def _body(width: int, drops: Sequence[float]) -> nn.ModuleList:
    blocks: list[nn.Module] = [FeedForward(width, 0.2, drops[0])]
    for number, drop in enumerate(drops, start=1):
        blocks += [ResidualPool(width, drop), *([FeedForward(width, 0, drop)] if number % 2 == 0 else [])]
    return nn.ModuleList(blocks)
