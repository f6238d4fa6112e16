"""Taking one cloud apart: planes and clusters. Labels count from 0, in the order of each cluster's first point."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyptk import _core
from pyptk.errors import UsageError
from pyptk.ops.arrays import Array, on_host, one_cloud, run


class PlaneFit(NamedTuple):
    """plane: a, b, c, d, where a x + b y + c z + d is the height over it, and the origin's is not negative.

    noise: the deviation of its points. inliers: how many are within three deviations; 0 if there is no plane.
    """

    plane: tuple[float, float, float, float]
    noise: float
    inliers: int


def fit_plane(points: Array, tolerance: float, *, known: Sequence[float] | None = None, seed: int = 0) -> PlaneFit:
    """The plane that most of points (N, 3) lie within `tolerance` of, refined on those within its own noise.

    A `known` plane is kept as it is, and only measured.
    """
    if known is not None:
        if len(known) != 4 or not (length := math.hypot(*known[:3])) > 0 or not math.isfinite(length + known[3]):
            raise UsageError(f"A plane is four numbers a, b, c, d, of which a, b and c are not all 0, not {known}.")
        known = [value / length for value in known]

    def fit(cloud: NDArray[Any]) -> NDArray[np.float64]:
        return np.hstack(_core.fit_plane(cloud, tolerance, seed, known))[None]

    a, b, c, d, noise, inliers = run(fit, [on_host(one_cloud(points))], [])[0].tolist()
    return PlaneFit((a, b, c, d), noise, int(inliers))


def cluster(points: Array, gap: float) -> Array:
    """(N,): two of points (N, D) have one label if steps of at most `gap` lead from one to the other."""
    labels: Array = run(_core.cluster, [one_cloud(points)], [gap])[0]
    return labels


def merge_clusters(points: Array, labels: Array, gap: float) -> Array:
    """(N,): new labels for points (N, 2), which join the clusters whose convex hulls are at most `gap` apart.

    Every pair is looked at, so this is for up to some thousands of clusters.
    """
    merged: Array = run(_core.merge_clusters, [one_cloud(points)], [on_host(labels), gap])[0]
    return merged


def hull_distance(points: Array, queries: Array) -> Array:
    """(Q,): how far each of queries (Q, 2) is from the edge of the convex hull of points (N, 2); negative inside."""
    distances: Array = run(_core.hull_distance, [one_cloud(points), one_cloud(queries)], [])[0]
    return distances
