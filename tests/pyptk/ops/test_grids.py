import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pyptk import ops
from pyptk.errors import UsageError


@st.composite
def clouds(draw):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    points = rng.normal(0, 4, (draw(st.sampled_from([1, 5, 300, 40_000])), draw(st.sampled_from([2, 3]))))
    points = np.round(points * 4) / 4 if draw(st.booleans()) else points
    points[-1, 0] += draw(st.sampled_from([0, 1e6]))
    return points.astype(draw(st.sampled_from([np.float32, np.float64])))


@given(clouds(), st.sampled_from([0.25, 0.3, 5]), st.sampled_from([None, (0, 0, 0)]))
def test_voxels_equal_numpys_unique(points, size, origin):
    cells = np.floor((points.astype(float) - (0 if origin else points.min(0))) / size)
    _, first, inverse = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    indices, voxels = ops.voxel_sample(points, size, origin=origin)
    np.testing.assert_array_equal(indices, np.sort(first))
    np.testing.assert_array_equal(indices[voxels], first[inverse.ravel()])


def test_a_batch_of_voxels_is_padded():
    points = torch.tensor([[[0, 0], [5, 5], [9, 9]], [[1, 1], [1, 1], [7, 7]]])
    indices, voxels = ops.voxel_sample(points, 2)
    assert (indices.tolist(), voxels.tolist()) == ([[0, 1, 2], [0, 2, 0]], [[0, 1, 2], [0, 0, 1]])


@given(clouds(), st.sampled_from([0.3, 2]), st.sampled_from([0, 0.5, 3, 1e9]), st.sampled_from([-2.25, 0, 400]))
def test_grids_and_columns_equal_a_scan(points, size, width, x):
    grid, flat = ops.occupancy_grid(points, size), points[:, :2].astype(float)
    cells = np.floor((flat - flat.min(0)) / size)
    np.testing.assert_array_equal(grid.cells, np.unique(cells, axis=0))
    np.testing.assert_array_equal(grid.order, np.lexsort(cells.T[::-1]))
    np.testing.assert_array_equal(np.repeat(grid.cells, np.diff(grid.starts), axis=0), cells[grid.order])
    inside = ((flat >= np.array([x, 1]) - width / 2) & (flat < np.array([x, 1]) + width / 2)).all(1)
    np.testing.assert_array_equal(np.sort(ops.extract_column(points, grid, (x, 1), width)), np.flatnonzero(inside))


def test_grid_mistakes():
    points = np.eye(3)
    for size in (0, np.nan, 1e-12):
        with pytest.raises(UsageError, match="size"):
            ops.voxel_sample(points, size)
    with pytest.raises(UsageError, match="NaN"):
        ops.voxel_sample(points * np.nan, 1)
    with pytest.raises(UsageError, match="not that of these points"):
        ops.extract_column(points[:2], ops.occupancy_grid(points, 1), (0, 0), 9)


@given(st.sampled_from([2, 3]), st.sampled_from([40, 5000]), st.integers(5, 20), st.sampled_from([0, 5e6]))
def test_local_shape_equals_an_eigendecomposition(dim, size, k, shift):
    points = np.random.default_rng(k).random((size, dim))
    around = points[ops.knn(points, points, k).indices]
    around -= around.mean(1, keepdims=True)
    values, vectors = np.linalg.eigh(around.transpose(0, 2, 1) @ around / k)
    normals, spreads, counts = ops.local_shape(points + shift, k)
    np.testing.assert_allclose(spreads, np.sqrt(values[:, ::-1]), atol=1e-6)
    np.testing.assert_allclose(normals, vectors[..., 0] * np.sign(vectors[:, -1:, 0]), atol=1e-4)
    assert (counts == k).all()


def test_normals_of_too_few_points_are_up():
    points = np.array([[0, 0, 0], [1, 0, 1], [9, 9, 9], [9, 9, 9], [9, 9, 9.0]])
    shape = ops.local_shape(points, 8, radius=2)
    assert (shape.normals.tolist(), shape.counts.tolist()) == ([[0, 0, 1]] * 5, [2, 2, 3, 3, 3])
    assert ops.estimate_normals(torch.rand(2, 9, 3) * torch.tensor([0, 1, 1]), 5)[..., 0].abs().min() > 0.999


def test_labels_come_from_the_nearest_point():
    points, queries = np.array([[0, 0], [10, 0]]), np.array([[9, 9], [1, 0], [6, 0]])
    assert ops.transfer_labels(points, np.array([2, 65]), queries).tolist() == [65, 2, 65]
    assert ops.transfer_labels(points[None], np.eye(2)[None], queries[None]).tolist() == [[[0, 1], [1, 0], [0, 1]]]
