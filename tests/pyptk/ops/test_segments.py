import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyptk import ops
from pyptk.errors import UsageError


def components(linked):
    """Labels in the order of each component's first member."""
    labels = np.arange(len(linked))
    while not np.array_equal(labels, labels := np.where(linked, labels, len(labels)).min(1)):
        pass
    return np.unique(labels, return_inverse=True)[1]


@given(
    seed=st.integers(0, 1000),
    size=st.integers(1, 200),
    dim=st.sampled_from([2, 3]),
    gap=st.sampled_from([0.0625, 0.125, 0.2]),
    on_grid=st.booleans(),
    shift=st.sampled_from([0, 5e6]),
)
def test_clusters_match_all_pairs(seed, size, dim, gap, on_grid, shift):
    points = np.random.default_rng(seed).random((size, dim))
    points = (np.round(points * 16) / 16 if on_grid else points) + shift
    linked = np.square(points[:, None] - points).sum(2) <= gap**2
    assert np.array_equal(ops.cluster(points, gap), components(linked))


def segment_distance(queries, a, b):
    along = np.clip((queries - a) @ (b - a) / max((b - a) @ (b - a), 1e-300), 0, 1)
    return np.linalg.norm(queries - a - along[:, None] * (b - a), axis=1)


def side(a, b, points):
    return (b - a)[0] * (points - a)[:, 1] - (b - a)[1] * (points - a)[:, 0]


def slow_hull_distance(points, queries):
    edges = [(a, b) for a, b in itertools.product(points, repeat=2) if (side(a, b, points) >= 0).all()]
    edges = [(a, b) for a, b in edges if (a != b).any()] or edges
    inside = np.all([side(a, b, queries) > 0 for a, b in edges], axis=0)
    return np.min([segment_distance(queries, *edge) for edge in edges], axis=0) * np.where(inside, -1, 1)


@given(seed=st.integers(0, 1000), size=st.integers(1, 12), steps=st.sampled_from([2, 1024]))
def test_hull_distance_matches_all_edges(seed, size, steps):
    rng = np.random.default_rng(seed)
    points, queries = np.round(rng.random((size, 2)) * steps) / steps, rng.uniform(-0.5, 1.5, (30, 2))
    np.testing.assert_allclose(ops.hull_distance(points, queries), slow_hull_distance(points, queries), atol=1e-12)


@given(seed=st.integers(0, 1000))
def test_merging_matches_the_distances_between_hulls(seed):
    rng = np.random.default_rng(seed)
    triangles = rng.uniform(0, 4, (6, 1, 2)) + rng.normal(0, 0.4, (6, 3, 2))
    shares = np.linspace(0, 1, 200)[:, None, None]
    outlines = [(shares * one + (1 - shares) * np.roll(one, 1, 0)).reshape(-1, 2) for one in triangles]
    apart = np.array([[slow_hull_distance(one, outline).min() for outline in outlines] for one in triangles])
    expected = components(np.minimum(apart, apart.T) <= 0.3)
    assert np.array_equal(ops.merge_clusters(triangles.reshape(-1, 2), np.arange(18) // 3, 0.3), expected.repeat(3))


def test_bars_that_cross_are_merged():
    bars = np.array([[-5, 0], [5, 0], [0, -5], [0, 5], [9, 9]], float)
    assert ops.merge_clusters(bars, np.array([3, 3, 0, 0, 1]), 0.1).tolist() == [0, 0, 0, 0, 1]


@pytest.mark.parametrize("noise", [0, 0.002])
@pytest.mark.parametrize("scale", [1, 1000])
def test_a_plane_is_found_among_three_times_as_many_other_points(noise, scale):
    rng = np.random.default_rng(0)
    normal, flat = np.array([0, -0.6, -0.8]), rng.uniform(-1, 1, (5000, 3))
    flat -= (flat @ normal + 0.5 + rng.normal(0, noise, 5000))[:, None] * normal
    points = np.concatenate([flat, rng.uniform(-1, 1, (15_000, 3))]) * scale
    fit = ops.fit_plane(points, 0.01 * scale)
    np.testing.assert_allclose(np.divide(fit.plane, [1, 1, 1, scale]), [*normal, 0.5], atol=5e-4)
    assert fit.noise / scale == pytest.approx(noise, abs=2e-4)
    assert 4900 < fit.inliers < 5200
    measured = ops.fit_plane(points, 0.01 * scale, known=[-2 * value for value in fit.plane])
    assert (*measured.plane, measured.noise) == pytest.approx((*fit.plane, fit.noise), abs=1e-5 * scale)


def test_degenerate_input():
    assert ops.fit_plane(np.outer(np.arange(9.0), [1, 2, 3]), 0.1).inliers == 0
    assert ops.cluster(np.empty((0, 3)), 1).shape == (0,)
    for wrong in (
        lambda: ops.cluster(np.eye(3), 0),
        lambda: ops.cluster(np.full((2, 3), np.nan), 1),
        lambda: ops.cluster(np.ones((2, 4, 3)), 1),
        lambda: ops.merge_clusters(np.eye(2), np.array([0, 2]), 1),
        lambda: ops.hull_distance(np.eye(3), np.eye(3)),
        lambda: ops.fit_plane(np.eye(3), 1, known=[0, 0, 0, 1]),
    ):
        with pytest.raises(UsageError):
            wrong()
