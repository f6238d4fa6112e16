"""Geometry for NumPy arrays and torch tensors. Importing this does not import torch.

Operators take (N, D) or (B, N, D) positions, D being 2 or 3, and answer in kind, on the input's device.
float64 and integer positions are searched in float64, and the others in float32. Results carry no gradient,
and depend neither on the thread count nor on the other clouds of a batch. Empty clouds and non-finite
coordinates raise `UsageError`.
"""

from pyptk.ops.indexing import gather
from pyptk.ops.neighbors import Ball, Nearest, ball_query, knn
from pyptk.ops.plan import Neighborhood, neighborhoods
from pyptk.ops.sampling import ScoreSample, farthest_point_sample, random_sample, score_sample
from pyptk.ops.threads import parallel_loop, set_num_threads

__all__ = [
    "Ball",
    "Nearest",
    "Neighborhood",
    "ScoreSample",
    "ball_query",
    "farthest_point_sample",
    "gather",
    "knn",
    "neighborhoods",
    "parallel_loop",
    "random_sample",
    "score_sample",
    "set_num_threads",
]
