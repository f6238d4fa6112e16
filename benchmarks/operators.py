"""The operators against the fastest libraries that pip installs. Every call builds its own index."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import fpsample
import napf
import numpy as np
import open3d
import torch
import torch_quickfps
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree

from benchmarks import inputs
from benchmarks.timing import OURS, Job, Row
from pyptk import ops

Jobs = dict[str, Job]

_HEADLINE_POINTS = 530_000
_LONGEST_SECONDS = 60
"""A peer is left out once it would take longer, going by how it has grown. Some are quadratic on duplicates."""


def rows(choice: inputs.Choice) -> Iterator[Row]:
    yield from _headlines(choice)
    for kind in choice.kinds:
        wanted = {name: make for name, make in _SERIES.items() if choice.wants(f"{name}, {kind}")}
        earlier: dict[str, list[Row]] = {name: [] for name in wanted}
        for size in choice.sizes if wanted else ():
            points = choice.cloud(kind, size)
            for name, make in wanted.items():
                if size <= _LARGEST.get(name, size):
                    jobs = {peer: job for peer, job in make(points).items() if _in_the_race(peer, earlier[name], size)}
                    earlier[name].append(Row.raced(f"{name}, {kind}", size, jobs, goal=1 / 1.1))
                    yield earlier[name][-1]


def _headlines(choice: inputs.Choice) -> Iterator[Row]:
    scene = partial(choice.cloud, choice.scene_kind, _HEADLINE_POINTS)
    batch = partial(inputs.shapes, 32, 1024)
    cases: dict[str, Callable[[], Jobs]] = {
        "knn, 32 x 1,024, k 32": lambda: _knn(batch(), 32),
        "knn, scene, k 16": lambda: _knn(scene(), 16),
        "ball query, scene, 1 m, k 32": lambda: _ball(scene(), 1.0),
        "farthest points, 32 x 512 of 1,024": lambda: _farthest(batch(), 2),
        "farthest points, a 32nd of the scene": lambda: _farthest(scene(), 32),
        "voxels, scene, 0.5 m": lambda: _voxels(scene(), 0.5),
        "normals, scene, k 16": lambda: _normals(scene()),
    }
    for name, make in cases.items():
        if choice.wants(f"headline: {name}"):
            yield Row.raced(f"headline: {name}", None, make(), goal=2)


def _in_the_race(peer: str, earlier: list[Row], size: int) -> bool:
    if peer == OURS or len(earlier) < 2:
        return True
    before, last = earlier[-2:]
    if peer not in last.peers:
        return False
    seconds, best = last.peers[peer].seconds, min(cost.seconds for cost in last.peers.values())
    power = max(math.log(seconds / before.peers[peer].seconds, last.size / before.size), 1)
    expected = seconds * (size / last.size) ** power
    return expected < 2 or (expected < _LONGEST_SECONDS and seconds == best)


def _reach(points: np.ndarray) -> float:
    """The usual distance to the 16th distinct position."""
    distinct = points[ops.voxel_sample(points, 1e-3).indices]
    return float(np.median(ops.knn(distinct, distinct[:: len(distinct) // 30 + 1], 16).distances.max(1)))


def _knn(points: np.ndarray, k: int, queries: np.ndarray | None = None) -> Jobs:
    queries, threads = points if queries is None else queries, torch.get_num_threads()
    pairs = list(zip(points, queries, strict=True)) if points.ndim == 3 else [(points, queries)]
    return {
        OURS: lambda: ops.knn(points, queries, k),
        "pykdtree": lambda: [KDTree(cloud).query(asked, k) for cloud, asked in pairs],
        "napf": lambda: [napf.KDT(cloud, nthread=threads).knn_search(asked, k, threads) for cloud, asked in pairs],
        "SciPy": lambda: [
            cKDTree(cloud, balanced_tree=False, compact_nodes=False).query(asked, k, workers=threads)
            for cloud, asked in pairs
        ],
    }


def _nearest(points: np.ndarray, every: int, k: int) -> Jobs:
    """Around other positions than the points' own."""
    queries = points[::every] + np.random.default_rng(0).normal(0, _reach(points) / 4, points[::every].shape)
    return _knn(points, k, queries.astype(np.float32))


def _ball(points: np.ndarray, radius: float) -> Jobs:
    queries = np.ascontiguousarray(points[::4])
    return {
        OURS: lambda: ops.ball_query(points, queries, radius, 32),
        "pykdtree": lambda: KDTree(points).query(queries, 32, distance_upper_bound=radius),
        "SciPy": lambda: cKDTree(points, balanced_tree=False).query(
            queries, 32, distance_upper_bound=radius, workers=torch.get_num_threads()
        ),
    }


def _farthest(points: np.ndarray, every: int) -> Jobs:
    clouds = points if points.ndim == 3 else points[None]
    count, height = clouds.shape[1] // every, min(max(int(math.log2(clouds.shape[1])) - 7, 3), 9)
    return {
        OURS: lambda: ops.farthest_point_sample(clouds, count),
        "fpsample": lambda: [fpsample.bucket_fps_kdline_sampling(cloud, count, h=height) for cloud in clouds],
        "torch-quickfps": lambda: torch_quickfps.sample(torch.from_numpy(clouds), count),
    }


def _voxels(points: np.ndarray, size: float) -> Jobs:
    def with_numpy() -> object:
        cells = (points / size).astype(np.int64)
        return np.unique(cells[:, 0] << 42 | cells[:, 1] << 21 | cells[:, 2], return_index=True, return_inverse=True)

    return {OURS: lambda: ops.voxel_sample(points, size), "NumPy": with_numpy}


def _grid(points: np.ndarray, size: float) -> Jobs:
    def with_numpy() -> object:
        cells = (points[:, :2] / size).astype(np.int64)
        order = np.argsort(keys := cells[:, 0] << 32 | cells[:, 1], kind="stable")
        return order, np.flatnonzero(np.diff(keys[order]))

    return {OURS: lambda: ops.occupancy_grid(points, size), "NumPy": with_numpy}


def _open3d(points: np.ndarray) -> open3d.geometry.PointCloud:
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(np.float64)))


def _normals(points: np.ndarray) -> Jobs:
    cloud, search = _open3d(points), open3d.geometry.KDTreeSearchParamKNN(16)
    return {OURS: lambda: ops.estimate_normals(points, 16), "Open3D": lambda: cloud.estimate_normals(search)}


def _random(points: np.ndarray) -> Jobs:
    count = len(points) // 4
    return {
        OURS: lambda: ops.random_sample(points, count, seed=0),
        "NumPy": lambda: np.random.default_rng(0).choice(len(points), count, replace=False),
    }


def _clusters(points: np.ndarray) -> Jobs:
    cloud, gap = _open3d(points), _reach(points) / 2
    peer = {"Open3D": lambda: cloud.cluster_dbscan(gap, 1)} if len(points) <= 10_000 else {}  # It lists every pair.
    return {OURS: lambda: ops.cluster(points, gap), **peer}


def _plane(points: np.ndarray) -> Jobs:
    cloud = _open3d(points[:: len(points) // 8192 + 1])  # As many as we fit to.
    return {OURS: lambda: ops.fit_plane(points, 0.1), "Open3D": lambda: cloud.segment_plane(0.1, 3, 1000)}


def _pooling(points: np.ndarray) -> Jobs:
    values, indices = torch.rand(len(points), 32), torch.from_numpy(ops.knn(points, points, 8).indices)
    return {
        OURS: lambda: ops.gather_max(values, indices),
        "torch": lambda: torch.nn.functional.embedding_bag(indices, values, mode="max"),
    }


_SERIES: dict[str, Callable[[np.ndarray], Jobs]] = {
    "knn": lambda points: _knn(points, 16),
    "nearest one": lambda points: _nearest(points, 1, 1),
    "few queries": lambda points: _nearest(points, 100, 8),
    "long lists": lambda points: _nearest(points, len(points) // 16, min(len(points) // 4, 10_000)),
    "ball query": lambda points: _ball(points, _reach(points)),
    "farthest points": lambda points: _farthest(points, 32),
    "voxels": lambda points: _voxels(points, _reach(points)),
    "normals": _normals,
    "occupancy grid": lambda points: _grid(points, 4 * _reach(points)),
    "random sample": _random,
    "score sample": lambda points: {OURS: lambda: ops.score_sample(points, len(points) // 16, 16, seed=0)},
    "clusters": _clusters,
    "plane": _plane,
    "gather max": _pooling,
}
_LARGEST = {"gather max": 1_000_000}
