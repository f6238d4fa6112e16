"""Executing a model's plan."""

from typing import Any, Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyptk.contracts.plan import INPUT, Plan, Step
from pyptk.errors import UsageError, unknown_name
from pyptk.ops.arrays import Array, Seed, is_tensor, like, on_host, seeds_for, uncompiled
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


class _Tables(NamedTuple):
    """picked: (B, Q), the queries among the step's points, or None if it did not choose."""

    picked: Any
    indices: Any
    counts: Any = None


def neighborhoods(plan: Plan, points: Array, seeds: Seed = None) -> dict[str, Neighborhood[Array]]:
    """Each step's neighbourhood in points (B, N, D). Seeds are as in `random_sample`.

    Points on a GPU are read from it once, for the whole plan.
    """
    found: dict[str, Neighborhood[Array]] = {}
    chosen: dict[str, Array] = {INPUT: points}
    for (name, step), (picked, indices, counts) in zip(plan.items(), _search(plan, points, seeds), strict=True):
        source = chosen[step.source or INPUT]
        kept = source if step.queries is None else chosen[step.queries]
        chosen[name] = kept if picked is None else gather(source, picked)
        found[name] = Neighborhood(source, chosen[name], indices, counts)
    return found


@uncompiled
def _search(plan: Plan, points: Any, seeds: Seed) -> list[_Tables]:
    step_seeds, moves = seeds_for(points, seeds), is_tensor(points) and not points.is_meta
    chosen, found = {INPUT: on_host(points) if moves else points}, []
    for name, step in plan.items():
        for earlier in {step.source, step.queries} - {None, *chosen}:
            raise UsageError(unknown_name("earlier step", str(earlier), chosen.keys() - {INPUT}))
        step_seeds = step_seeds + np.uint64(_STEP_SEED_STRIDE)
        queries = None if step.queries is None else chosen[step.queries]
        chosen[name], tables = _execute(step, chosen[step.source or INPUT], queries, step_seeds)
        found.append(tables)
    return (
        [_Tables(*(part if part is None else like(points, part) for part in one)) for one in found] if moves else found
    )


def _execute(step: Step, points: Any, queries: Any, seeds: NDArray[np.uint64]) -> tuple[Any, _Tables]:
    size, picked = points.shape[-2], None
    k = min(step.k, max(size, 1))
    if queries is None:
        if step.count is None or step.count >= size:
            queries = points
        elif step.sampler == "score":
            picked, neighbors = score_sample(points, step.count, k, seed=seeds)
            queries = gather(points, picked)
            if step.radius is None:
                return queries, _Tables(picked, neighbors)
        else:
            sample = {"random": random_sample, "farthest": farthest_point_sample}[step.sampler]
            queries = gather(points, picked := sample(points, step.count, seed=seeds))
    if step.radius is not None:
        return queries, _Tables(picked, *ball_query(points, queries, step.radius, k, keep=step.keep))
    return queries, _Tables(picked, knn(points, queries, k).indices)
