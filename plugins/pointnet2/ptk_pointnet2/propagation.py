"""Feature propagation."""

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from pyptk.nn import runs_natively, shared_mlp
from pyptk.ops import Neighborhood, gather

_NEAREST_SQUARED = 1e-10


class FeaturePropagation(nn.Module):
    """An MLP of [the neighbours' features averaged by 1 / distance², the query's own] (Qi et al. 2017b).

    features (B, N, in_channels), Neighborhood, skip (B, Q, skip_channels) or None -> (B, Q, out_channels)

    hidden: the widths before the last. With `native`, a CPU multiplies before it interpolates, on the fewer rows.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        skip_channels: NonNegativeInt = 0,
        hidden: tuple[PositiveInt, ...] = (),
        native: bool = True,
    ) -> None:
        super().__init__()
        self.native = native
        self.mlp = shared_mlp(in_channels + skip_channels, *hidden, out_channels, bias=True)

    def forward(self, features: Tensor, neighborhood: Neighborhood[Tensor], skip: Tensor | None = None) -> Tensor:
        first, *rest = self.mlp
        assert isinstance(first, nn.Linear)
        indices, shares = neighborhood.indices, _shares(neighborhood).to(first.weight.dtype)
        if self.native and runs_natively(neighborhood, features, skip, first.weight):
            batch, size, channels = features.shape
            mixed = nn.functional.linear(features.flatten(0, 1), first.weight[:, :channels], first.bias)
            bags = (indices + size * torch.arange(batch).view(batch, 1, 1)).flatten(0, 1)
            rows = nn.functional.embedding_bag(bags, mixed, mode="sum", per_sample_weights=shares.flatten(0, 1))
            if skip is not None:
                rows = rows.addmm_(skip.flatten(0, 1), first.weight[:, channels:].T)
        else:
            spread = (gather(features, indices) * shares[..., None]).sum(2)
            rows = first((spread if skip is None else torch.cat([spread, skip], dim=2)).flatten(0, 1))
        for module in rest:
            rows = module(rows)
        return rows.view(*indices.shape[:2], -1)


def _shares(neighborhood: Neighborhood[Tensor]) -> Tensor:
    """(B, Q, k), adding up to 1. An empty row keeps its first slot."""
    points, queries, indices, counts = neighborhood
    weights = 1 / (gather(points, indices) - queries[:, :, None]).square().sum(3).clamp(min=_NEAREST_SQUARED)
    if counts is not None:
        weights = weights * (torch.arange(indices.shape[2], device=counts.device) < counts.clamp(min=1)[..., None])
    return weights / weights.sum(2, keepdim=True)
