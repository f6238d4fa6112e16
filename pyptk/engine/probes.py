"""Synthetic batches, for trying a model without its data."""

from collections.abc import Mapping
from typing import Any

import torch

from pyptk.tasks.base import Batch

SHAPES = 3


def synthetic_batch(context: Mapping[str, Any], clouds: int, points: int, *, per_point: bool, seed: int = 0) -> Batch:
    """Balls, flat discs and upright rods, labelled 0, 1 and 2: a cloud of each in turn, or all three in every cloud.

    context: as a model's factory gets it. The features are noise.
    """
    generator, dim = torch.Generator().manual_seed(seed), context["dim"]
    kinds = (torch.arange(clouds)[:, None] + torch.arange(points) * per_point) % SHAPES
    sizes = torch.tensor([[1, 1, 1], [1, 1, 0.05], [0.1, 0.1, 1]])[:, -dim:]
    positions = torch.nn.functional.normalize(torch.randn(clouds, points, dim, generator=generator), dim=2)
    positions *= sizes[kinds]
    if per_point:
        positions = 0.3 * positions + 0.7 * (kinds[..., None] - 1) * torch.eye(dim)[0]
    channels, categories = context["in_channels"], context.get("num_categories")
    return Batch(
        positions * context.get("extent", 2) / 2,
        torch.randn(clouds, points, channels, generator=generator) if channels else None,
        kinds if per_point else kinds[:, 0],
        torch.randint(2**62, (clouds,), generator=generator),
        torch.arange(clouds) % categories if categories else torch.full((clouds,), -1),
    )
