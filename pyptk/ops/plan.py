"""Executing a model's plan."""

from typing import Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyptk.contracts.plan import INPUT, Plan, Step
from pyptk.errors import UsageError, unknown_name
from pyptk.ops.arrays import Array, Seed, seeds_for
from pyptk.ops.indexing import gather
from pyptk.ops.neighbors import ball_query, knn
from pyptk.ops.sampling import farthest_point_sample, random_sample, score_sample

_STEP_SEED_STRIDE = 0xD1342543DE82EF95  # Large and odd, so that near seeds do not share the draws of a step.


class Neighborhood(NamedTuple, Generic[Array]):
    """What a layer needs of the geometry.

    points: (B, N, D). queries: (B, Q, D). indices: (B, Q, k), into points.
    counts: (B, Q), how many of each row's indices are real neighbours, or None if all are.
    """

    points: Array
    queries: Array
    indices: Array
    counts: Array | None = None


def neighborhoods(plan: Plan, points: Array, seeds: Seed = None) -> dict[str, Neighborhood[Array]]:
    """Each step's neighbourhood in points (B, N, D). Seeds are as in `random_sample`."""
    step_seeds = seeds_for(points, seeds)
    found: dict[str, Neighborhood[Array]] = {}
    chosen: dict[str, Array] = {INPUT: points}
    for name, step in plan.items():
        for earlier in {step.source, step.queries} - {None, *chosen}:
            raise UsageError(unknown_name("earlier step", str(earlier), found))
        step_seeds = step_seeds + np.uint64(_STEP_SEED_STRIDE)
        queries = None if step.queries is None else chosen[step.queries]
        found[name] = _execute(step, chosen[step.source or INPUT], queries, step_seeds)
        chosen[name] = found[name].queries
    return found


def _execute(step: Step, points: Array, queries: Array | None, seeds: NDArray[np.uint64]) -> Neighborhood[Array]:
    size = points.shape[-2]
    k = min(step.k, max(size, 1))
    if queries is None:
        if step.count is None or step.count >= size:
            queries = points
        elif step.sampler == "score":
            drawn = score_sample(points, step.count, k, seed=seeds)
            queries = gather(points, drawn.indices)
            if step.radius is None:
                return Neighborhood(points, queries, drawn.neighbors)
        else:
            sample = {"random": random_sample, "farthest": farthest_point_sample}[step.sampler]
            queries = gather(points, sample(points, step.count, seed=seeds))
    if step.radius is not None:
        return Neighborhood(points, queries, *ball_query(points, queries, step.radius, k, keep=step.keep))
    return Neighborhood(points, queries, knn(points, queries, k).indices)
