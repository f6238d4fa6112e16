"""Exact neighbour search. Which of several points at the same distance is kept is fixed, but not specified."""

from typing import Any, Generic, Literal, NamedTuple

from pyptk import _core
from pyptk.errors import UsageError
from pyptk.ops.arrays import Array, Result, at_least, run, shape_of
from pyptk.ops.indexing import gather


class Nearest(NamedTuple, Generic[Array]):
    """indices: (..., Q, k) int64, nearest first. distances: (..., Q, k), Euclidean and not squared."""

    indices: Array
    distances: Array


class Ball(NamedTuple, Generic[Array]):
    """indices: (..., Q, k) int64. counts: (..., Q), how many of each row are real neighbours."""

    indices: Array
    counts: Array


def knn(points: Array, queries: Array, k: int) -> Nearest[Array]:
    """The k nearest of points (..., N, D) to each of queries (..., Q, D).

    With fewer than k points, the nearest is repeated.
    """
    table = (_query_count(points, queries), at_least(1, "k", k))
    return Nearest(*run(_core.knn, [points, queries], [k], Result(table), Result(table, floating=True)))


def ball_query(
    points: Array, queries: Array, radius: float, k: int, *, keep: Literal["nearest", "first"] = "nearest"
) -> Ball[Array]:
    """Up to k of points (..., N, D) that are at most `radius` from each of queries (..., Q, D).

    keep="first" keeps the lowest indices instead of the nearest points. That is PointNet++'s published rule
    (Qi et al. 2017), and is unbiased only on shuffled points.
    Every index is valid: unused slots repeat the first, and an empty ball holds 0s.
    """
    if keep not in ("nearest", "first"):
        raise UsageError(f"keep must be 'nearest' or 'first', not {keep!r}.")
    table = (_query_count(points, queries), at_least(1, "k", k))
    arguments = [float(radius), k, keep == "first"]
    return Ball(*run(_core.ball_query, [points, queries], arguments, Result(table), Result(table[:1])))


def transfer_labels(points: Array, labels: Array, queries: Array) -> Array:
    """Each query's label (..., Q) or (..., Q, C): that of the nearest of points (..., N, D)."""
    nearest = knn(points, queries, 1).indices[..., 0]
    if tuple(labels.shape[: points.ndim - 1]) != tuple(points.shape[:-1]):
        raise UsageError(f"labels {tuple(labels.shape)} must have one entry for each of points {tuple(points.shape)}.")
    found: Array = gather(labels, nearest) if labels.ndim == points.ndim else gather(labels[..., None], nearest)[..., 0]
    return found


def _query_count(points: Any, queries: Any) -> int:
    searched, asked = shape_of(points), shape_of(queries, "queries")
    if searched[:-2] != asked[:-2] or searched[-1] != asked[-1]:
        raise UsageError(f"points {searched} and queries {asked} may differ only in their number of points.")
    return asked[-2]
