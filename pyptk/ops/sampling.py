"""Choosing n of a cloud's points. Each operator returns indices (..., n), in the order drawn.

`seed` is one integer for every cloud, or one for each.
"""

from typing import Generic, NamedTuple

from pyptk import _core
from pyptk.ops.arrays import Array, Result, Seed, at_least, run, seeds_for


class ScoreSample(NamedTuple, Generic[Array]):
    """indices: (..., n), the drawn points. neighbors: (..., n, k), their nearest points as `knn` gives them."""

    indices: Array
    neighbors: Array


def random_sample(points: Array, n: int, *, seed: Seed = None) -> Array:
    """Draw uniformly without replacement, starting over if n exceeds the cloud.

    Without a seed, tensors follow `torch.manual_seed` and arrays `numpy.random.seed`.
    """
    indices: Array = run(_core.random_sample, [points], [n, seeds_for(points, seed)], Result((at_least(0, "n", n),)))[0]
    return indices


def farthest_point_sample(points: Array, n: int, *, seed: Seed = None) -> Array:
    """Take each time the point farthest from those already taken, the lowest index on a tie.

    The first is drawn from the seed, or is point 0 without one. Once no distinct position is left, point 0 repeats.
    """
    seeds = None if seed is None else seeds_for(points, seed)
    indices: Array = run(_core.farthest_point_sample, [points], [n, seeds], Result((at_least(0, "n", n),)))[0]
    return indices


def score_sample(points: Array, n: int, k: int, *, seed: Seed = None) -> ScoreSample[Array]:
    """Draw among the points that earlier draws' neighbourhoods have covered least (Boulch 2020).

    Each draw is uniform among the points of lowest score. It adds 1 to the scores of its k nearest neighbours,
    and 100 to its own. Without a seed, as `random_sample`.
    """
    table = (at_least(0, "n", n), at_least(1, "k", k))
    arguments = [n, k, seeds_for(points, seed)]
    return ScoreSample(*run(_core.score_sample, [points], arguments, Result(table[:1]), Result(table)))
