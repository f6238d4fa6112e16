import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pyptk import ops
from pyptk.contracts.plan import Step
from pyptk.errors import UsageError

SAMPLERS = [
    ops.random_sample,
    ops.farthest_point_sample,
    lambda points, n, seed=None: ops.score_sample(points, n, 4, seed=seed).indices,
]


@given(st.sampled_from([1, 7, 500, 6000]), st.integers(0, 60), st.sampled_from([2, 3]), st.integers(0, 99))
def test_farthest_points_equal_the_textbook_loop(size, n, dim, seed):
    points = np.random.default_rng(seed).integers(0, 40, (size, dim)).astype(np.float32)
    expected, nearest, chosen = [], np.full(size, np.inf), 0
    for _ in range(n):
        expected.append(chosen)
        nearest = np.minimum(nearest, ((points - points[chosen]) ** 2).sum(1))
        chosen = nearest.argmax()
    assert ops.farthest_point_sample(points, n).tolist() == expected


@given(st.integers(1, 200), st.integers(1, 300), st.integers(1, 20), st.integers(0, 99))
def test_score_sample_follows_the_published_rule(size, n, k, seed):
    points = np.random.default_rng(seed).random((size, 3))
    drawn, neighbors = ops.score_sample(points, n, k, seed=seed)
    np.testing.assert_array_equal(neighbors, ops.knn(points, points[drawn], k).indices)
    scores = np.zeros(size)
    for index, around in zip(drawn, neighbors, strict=True):
        assert scores[index] == scores.min()
        scores[around] += 1
        scores[index] += 100


@pytest.mark.parametrize("sample", SAMPLERS)
def test_first_draw_is_uniform(sample):
    points = np.tile(np.random.default_rng(0).random((10, 3)), (5000, 1, 1))
    counts = np.bincount(sample(points, 1, seed=np.arange(5000)).ravel())
    assert ((counts - 500) ** 2 / 500).sum() < 27.9  # Chi-squared with 9 degrees of freedom, p = 0.001.


def test_later_score_draws_are_uniform_among_the_lowest():
    points = np.tile(np.random.default_rng(0).random((12, 3)), (6000, 1, 1))
    drawn, neighbors = ops.score_sample(points, 2, 4, seed=np.arange(6000))
    after_zero = drawn[:, 0] == 0
    counts = np.bincount(drawn[after_zero, 1], minlength=12)
    uncovered = np.delete(counts, neighbors[after_zero][0, 0])
    assert uncovered.sum() == counts.sum()
    assert ((uncovered - uncovered.mean()) ** 2 / uncovered.mean()).sum() < 24.3  # 7 degrees, p = 0.001.


@pytest.mark.parametrize("sample", SAMPLERS)
def test_a_seed_belongs_to_its_cloud_at_any_scale(sample):
    points = np.random.default_rng(0).random((3, 100, 3), np.float32)
    together = sample(points, 20, seed=[5, -6, 2**63 + 7])
    np.testing.assert_array_equal(together[2], sample(points[2] / 2**20, 20, seed=2**63 + 7))
    np.testing.assert_array_equal(together[1], sample(torch.from_numpy(points), 20, seed=torch.tensor(-6))[1])
    assert together[0].tolist() != sample(points[0], 20, seed=4).tolist()
    with pytest.raises(UsageError, match="each of the 3 clouds"):
        sample(points, 20, seed=[1, 2])


def test_unseeded_tensors_follow_torch():
    points = torch.rand(2, 100, 3)
    torch.manual_seed(1)
    first, second = ops.random_sample(points, 10), ops.random_sample(points, 10)
    torch.manual_seed(1)
    assert ops.random_sample(points, 10).equal(first)
    assert not first.equal(second)


@pytest.mark.parametrize("sampler", ["score", "random", "farthest"])
def test_a_plan_gives_the_same_for_arrays_and_tensors(sampler):
    points = np.random.default_rng(0).random((2, 50, 3), np.float32)
    plan = {
        "all": Step(k=4, count=50),
        "some": Step(source="all", k=6, count=10, sampler=sampler),
        "one": Step(source="some", k=16, count=1, sampler=sampler),
    }
    found = ops.neighborhoods(plan, points, [1, 2])
    assert [one.indices.shape for one in found.values()] == [(2, 50, 4), (2, 10, 6), (2, 1, 10)]
    assert found["all"].queries is points
    assert found["one"].points is found["some"].queries
    for name, tensors in ops.neighborhoods(plan, torch.from_numpy(points), [1, 2]).items():
        np.testing.assert_array_equal(tensors.indices, found[name].indices)
        np.testing.assert_array_equal(tensors.indices, ops.knn(*tensors[:2], tensors.indices.shape[2]).indices)


def test_gather_and_its_gradient():
    values = torch.arange(12.0).view(2, 3, 2).requires_grad_()
    picked = ops.gather(values, torch.tensor([[2, 2], [0, 1]]))
    assert picked.tolist() == [[[4, 5], [4, 5]], [[6, 7], [8, 9]]]
    picked.sum().backward()
    assert values.grad[..., 0].tolist() == [[0, 0, 2], [1, 1, 0]]
    assert ops.gather(np.eye(3), np.array([[2]])).tolist() == [[[0, 0, 1]]]
