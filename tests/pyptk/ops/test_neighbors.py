import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pyptk import ops
from pyptk.errors import UsageError


def all_distances(points, queries):
    return np.sqrt(((queries[..., :, None, :] - points[..., None, :, :]) ** 2).sum(-1))


@st.composite
def searches(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    batch, dim = draw(st.sampled_from([(), (1,), (3,), (9,)])), draw(st.sampled_from([2, 3]))
    size, count = draw(st.sampled_from([1, 2, 15, 64, 300, 3000])), draw(st.sampled_from([0, 1, 80]))
    points, queries = rng.random((*batch, size, dim)), rng.random((*batch, count, dim))
    if draw(st.booleans()):
        points, queries = np.round(points * 8) / 8, np.round(queries * 8) / 8
    dtype = draw(st.sampled_from([np.float32, np.float64]))
    return points.astype(dtype), queries.astype(dtype), draw(st.integers(1, 40))


@given(searches())
def test_knn_equals_brute_force(search):
    points, queries, k = search
    indices, distances = ops.knn(points, queries, k)
    everything, real = all_distances(points, queries), min(k, points.shape[-2])
    assert (indices.dtype, distances.dtype) == (np.int64, points.dtype)
    np.testing.assert_array_equal(distances[..., :real], np.sort(everything)[..., :real])
    np.testing.assert_array_equal(distances, np.take_along_axis(everything, indices, -1))
    assert (np.diff(np.sort(indices[..., :real])) > 0).all()
    assert (indices[..., real:] == indices[..., :1]).all()


@given(searches(), st.sampled_from([0, 0.125, 0.25, np.inf]), st.sampled_from(["nearest", "first"]))
def test_ball_query_equals_brute_force(search, radius, keep):
    points, queries, k = search
    indices, counts = ops.ball_query(points, queries, radius, k, keep=keep)
    everything = all_distances(points, queries)
    for row in np.ndindex(counts.shape):
        inside = np.flatnonzero(everything[row] <= radius)
        found, padding = np.split(indices[row], [counts[row]])
        if keep == "first":
            assert found.tolist() == inside[:k].tolist()
        else:
            assert everything[row][found].tolist() == np.sort(everything[row][inside])[:k].tolist()
        assert (padding == (found[0] if len(found) else 0)).all()


def test_survey_coordinates_keep_their_precision():
    local = np.random.default_rng(0).integers(0, 100_000, (5000, 3)) / 1024
    far = local + np.array([650_000, 6_800_000, 2000])
    for near_result, far_result in zip(ops.knn(local, local, 8), ops.knn(far, far, 8), strict=True):
        np.testing.assert_array_equal(near_result, far_result)


def test_large_cloud_with_other_queries():
    rng = np.random.default_rng(0)
    points, queries = rng.random((50_000, 3)), rng.random((9000, 3))
    found = ops.knn(points, queries, 3).indices
    np.testing.assert_array_equal(found[::200], all_distances(points, queries[::200]).argsort()[:, :3])


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.int32])
def test_tensors_are_answered_in_kind(dtype):
    points = torch.tensor([[0, 0], [3, 4], [9, 9]], dtype=dtype, requires_grad=dtype.is_floating_point)
    indices, distances = ops.knn(points, points[:1], 2)
    assert (indices.dtype, indices.tolist(), distances.tolist()) == (torch.int64, [[0, 1]], [[0, 5]])


def test_strided_and_read_only_input():
    points = np.random.default_rng(0).random((3, 200)).T[::2]
    points.flags.writeable = False
    np.testing.assert_array_equal(ops.knn(points, points, 3).indices, all_distances(points, points).argsort()[:, :3])


def test_meta_tensors_give_shapes():
    points = torch.empty(2, 50, 3, device="meta")
    indices, counts = ops.ball_query(points, points[:, :7], 1.0, 4)
    assert (indices.shape, counts.shape, indices.is_meta) == ((2, 7, 4), (2, 7), True)


@pytest.mark.parametrize(
    ("points", "queries", "k", "message"),
    [
        (np.zeros((5, 4)), np.zeros((5, 4)), 1, r"\(N, D\)"),
        (np.zeros((5, 3)), np.zeros((5, 2)), 1, "differ only"),
        (np.zeros((2, 5, 3)), np.zeros((5, 3)), 1, "differ only"),
        (np.zeros((0, 3)), np.zeros((5, 3)), 1, "at least one point"),
        (np.zeros((5, 3)), np.zeros((5, 3)), 0, "k must"),
        (np.full((5, 3), np.nan), np.zeros((5, 3)), 1, "points hold NaN"),
        (np.zeros((5, 3)), np.full((5, 3), np.inf), 1, "queries hold NaN"),
    ],
)
def test_bad_input(points, queries, k, message):
    with pytest.raises(UsageError, match=message):
        ops.knn(points, queries, k)


@pytest.mark.parametrize("radius", [-1, np.nan])
def test_bad_radius(radius):
    with pytest.raises(UsageError, match="radius"):
        ops.ball_query(np.zeros((5, 3)), np.zeros((5, 3)), radius, 2)
