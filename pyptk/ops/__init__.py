"""Geometry for NumPy arrays and torch tensors. Importing this does not import torch.

Operators take (N, D) or (B, N, D) positions, D being 2 or 3, and answer in kind, on the input's device.
float64 and integer positions are searched in float64, and the others in float32. Geometry carries no gradient.
Results depend neither on the thread count nor on the other clouds of a batch. Empty clouds and non-finite
coordinates raise `UsageError`.
"""

from pyptk.ops.camera import DepthImage, Intrinsics, render_depth
from pyptk.ops.grids import Grid, Voxels, extract_column, occupancy_grid, voxel_sample
from pyptk.ops.indexing import gather
from pyptk.ops.neighbors import Ball, Nearest, ball_query, knn, transfer_labels
from pyptk.ops.normals import LocalShape, estimate_normals, local_shape
from pyptk.ops.plan import Neighborhood, neighborhoods
from pyptk.ops.pooling import gather_max
from pyptk.ops.sampling import ScoreSample, farthest_point_sample, random_sample, score_sample
from pyptk.ops.segments import PlaneFit, cluster, fit_plane, hull_distance, merge_clusters
from pyptk.ops.threads import parallel_loop, set_num_threads

__all__ = [
    "Ball",
    "DepthImage",
    "Grid",
    "Intrinsics",
    "LocalShape",
    "Nearest",
    "Neighborhood",
    "PlaneFit",
    "ScoreSample",
    "Voxels",
    "ball_query",
    "cluster",
    "estimate_normals",
    "extract_column",
    "farthest_point_sample",
    "fit_plane",
    "gather",
    "gather_max",
    "hull_distance",
    "knn",
    "local_shape",
    "merge_clusters",
    "neighborhoods",
    "occupancy_grid",
    "parallel_loop",
    "random_sample",
    "render_depth",
    "score_sample",
    "set_num_threads",
    "transfer_labels",
    "voxel_sample",
]
